"""How well six colour and normal views agree with each other. None of these needs the truth."""

from functools import cache

import numpy as np

from viewbench.core.images import Array
from viewbench.datasets.sixview import SixViews
from viewbench.geometry.cameras import ORTHO_WIDTH, VIEWS, CameraType, six_view_rig
from viewbench.geometry.meshes import grid_points

PROTOCOL = "agreement-v1"
SIZE, GRID = 64, 96
NEIGHBOURS = [(0, 1), (1, 2), (0, 5), (5, 4)]  # views that are 45 degrees apart
OUTSIDE = SIZE * SIZE


@cache
def _projections(camera: CameraType) -> tuple[Array, Array]:
    """view x voxel: the index of its pixel, and its depth."""
    points = grid_points(GRID, ORTHO_WIDTH / 2).reshape(-1, 3)
    points = points[np.linalg.norm(points, axis=1) < ORTHO_WIDTH / 2]
    pixels, depths = map(np.array, zip(*(each.project(points) for each in six_view_rig(SIZE, camera)), strict=True))
    x, y = np.floor(pixels).astype(np.int32).transpose(2, 0, 1)
    return np.where((np.minimum(x, y) >= 0) & (np.maximum(x, y) < SIZE), y * SIZE + x, OUTSIDE), depths.astype(
        np.float32
    )


def _between_views(views: SixViews) -> dict[str, float]:
    pixels, depths = _projections(views.camera)
    masks = np.pad(views.masks.reshape(len(VIEWS), -1) > 0.5, ((0, 0), (0, 1)))
    solid = np.arange(pixels.shape[1])
    for mask, own in zip(masks, pixels, strict=True):
        solid = solid[mask[own[solid]]]
    pixels, depths, nearest = pixels[:, solid], depths[:, solid], np.full(masks.shape, np.inf, np.float32)
    for buffer, own, depth in zip(nearest, pixels, depths, strict=True):
        np.minimum.at(buffer, own, depth)
    visible = depths <= np.take_along_axis(nearest, pixels, 1) + ORTHO_WIDTH / GRID
    colours, gaps = views.colours.reshape(len(VIEWS), -1, 3), []
    for a, b in NEIGHBOURS:
        both = visible[a] & visible[b]
        gaps.append(np.abs(colours[a, pixels[a, both]] - colours[b, pixels[b, both]]))
    differences = np.concatenate(gaps)
    return {
        "outline_agreement": float((np.isfinite(nearest).sum(1) / masks.sum(1).clip(1)).mean()),
        "colour_disagreement": float(differences.mean()) if len(differences) else 1.0,
    }


def _between_domains(views: SixViews) -> float:
    """The correlation of the two domains' edge strengths, on and beside the object."""
    strengths = np.sqrt(sum(np.square(each).sum(-1) for each in np.gradient(views.over_white(), axis=(2, 3))))
    normals, colours = strengths[:, (views.masks > 0.1) | (strengths.max(0) > 0.05)].astype(float)
    spread = normals.std() * colours.std() if len(normals) else 0
    return float(np.mean((normals - normals.mean()) * (colours - colours.mean())) / spread) if spread else 0.0


def agreement(views: SixViews) -> dict[str, float]:
    small = views.resized(SIZE)
    return _between_views(small) | {"domain_agreement": _between_domains(small)}
