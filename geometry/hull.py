"""The visual hull: all that the silhouettes do not rule out."""

import numpy as np
from scipy.ndimage import map_coordinates
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.geometry.cameras import ORTHO_WIDTH, Camera
from viewbench.geometry.meshes import grid_points, zero_surface


def visual_hull(masks: Array, cameras: list[Camera], size: int = 128) -> Trimesh:
    """Carve a grid with soft masks, whose half level is the silhouette."""
    points = grid_points(size, ORTHO_WIDTH / 2)
    coverage = np.ones(points.shape[:3], np.float32)
    for mask, camera in zip(masks, cameras, strict=True):
        rows_and_columns = np.moveaxis(camera.project(points)[0][..., ::-1] - 0.5, -1, 0)
        coverage = np.minimum(coverage, map_coordinates(mask, rows_and_columns, order=1, mode="grid-constant"))
    return zero_surface(0.5 - coverage, ORTHO_WIDTH / 2)
