"""The visual hull: all that the silhouettes do not rule out."""

import numpy as np
from scipy.ndimage import map_coordinates
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.geometry.cameras import ORTHO_WIDTH, Camera
from viewbench.geometry.meshes import grid_points, zero_surface


def visual_hull(masks: Array, cameras: list[Camera], size: int = 128) -> Trimesh:
    """Carve a grid with soft masks, whose half level is the silhouette. An edge-on view of a sheet is left out."""
    points = grid_points(size, ORTHO_WIDTH / 2).reshape(-1, 3)
    coverage = np.ones(len(points), np.float32)
    for mask, camera in zip(masks, cameras, strict=True):
        if mask.max() <= 0.5:
            continue
        left = np.flatnonzero(coverage)
        rows_and_columns = camera.project(points[left])[0].T[::-1] - 0.5
        seen = map_coordinates(mask, rows_and_columns, order=1, mode="grid-constant")
        coverage[left] = np.minimum(coverage[left], seen)
    return zero_surface(0.5 - coverage.reshape(size, size, size), ORTHO_WIDTH / 2)
