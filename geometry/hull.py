"""The visual hull: all that the silhouettes do not rule out."""

import numpy as np
from scipy.ndimage import map_coordinates
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.geometry.cameras import ORTHO_WIDTH, Camera
from viewbench.geometry.meshes import grid_points, grid_surface


def _sees_one_plane(camera: Camera) -> bool:
    """Whether all planes of the grid across z fall on the same pixels."""
    return camera.orthographic and bool(np.abs(camera.world_to_camera[:2, 2]).max() < 1e-9)


def hull_coverage(masks: Array, cameras: list[Camera], size: int) -> Array:
    """On `grid_points`, the least of the soft masks. An edge-on view of a sheet is left out."""
    grid, coverage = grid_points(size, ORTHO_WIDTH / 2), np.ones((size,) * 3, np.float32)
    used = [(mask, camera) for mask, camera in zip(masks, cameras, strict=True) if mask.max() > 0.5]
    for mask, camera in sorted(used, key=lambda pair: _sees_one_plane(pair[1]), reverse=True):
        left = np.s_[:, :, :1] if _sees_one_plane(camera) else coverage > 0
        rows_and_columns = np.moveaxis(camera.project(grid[left])[0], -1, 0)[::-1] - 0.5
        seen = map_coordinates(mask, rows_and_columns, order=1, mode="grid-constant")
        if _sees_one_plane(camera):
            np.minimum(coverage, seen, out=coverage)
        else:
            coverage[left] = np.minimum(coverage[left], seen)
    return coverage


def visual_hull(masks: Array, cameras: list[Camera], size: int = 128) -> Trimesh:
    """The half level of a mask is its silhouette."""
    return grid_surface(0.5 - hull_coverage(masks, cameras, size), ORTHO_WIDTH / 2)
