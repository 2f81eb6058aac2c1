"""How many of a set of cameras have looked at each pixel of a new view."""

import numpy as np
from scipy import ndimage

from viewbench.core.images import Array
from viewbench.geometry.cameras import Camera

GRID = 96  # points along the picture's longer side


def _directions(camera: Camera, points: Array) -> Array:
    rays = points - camera.position
    unit: Array = rays / np.linalg.norm(rays, axis=-1, keepdims=True).clip(1e-12)
    return unit


def coverage(camera: Camera, depth: Array, others: list[Camera], angle: float) -> Array:
    """A camera counts if the pixel's point is in its picture: fully from the same side, and as 1/e `angle` degrees off.

    Occlusion is not tested.
    """
    shape = np.array(depth.shape)
    coarse = np.ceil(shape * min(1, GRID / shape.max())).astype(int)
    pixels = camera.resized(coarse[1], coarse[0]).pixel_centres() * (shape / coarse)[::-1]
    points = camera.unproject(pixels, depth[pixels[..., 1].astype(int), pixels[..., 0].astype(int)])
    own, count = _directions(camera, points), np.zeros(coarse)
    for other in others:
        with np.errstate(divide="ignore", invalid="ignore"):
            places, depths = other.project(points)
        inside = (depths > 0) & ((places >= 0) & (places <= (other.width, other.height))).all(-1)
        turn = 1 - (own * _directions(other, points)).sum(-1)
        count += inside * np.exp(-turn / (1 - np.cos(np.radians(angle))))
    full: Array = ndimage.zoom(count, shape / coarse, np.float32, order=1, mode="nearest", grid_mode=True)
    return full
