"""The first mesh: the visual hull, a sphere, or a Poisson surface through the front and back depths."""

import numpy as np
import trimesh
from scipy import fft, ndimage, sparse
from scipy.sparse.linalg import spsolve
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.datasets.sixview import SixViews
from viewbench.geometry.cameras import ORTHO_WIDTH, VIEWS, Camera
from viewbench.geometry.hull import hull_coverage, visual_hull
from viewbench.geometry.meshes import grid_surface
from viewbench.trainers.fusion.cascade.settings import Start

BOUND = ORTHO_WIDTH / 2
SHEETS = VIEWS.index("front"), VIEWS.index("back")
ANCHOR = 0.03  # the weight of the outline's depth, beside 1 for a slope
CENTRE = 0.7  # of the greatest distance from the outline


def integrate(normals: Array, mask: Array, camera: Camera) -> Array:
    """Each masked pixel's point, such that steps to its neighbours lie across the normals, by least squares.

    Normals leave the depth open, so the outline is held near the plane through the origin.
    """
    origins, directions = (each[mask] for each in camera.rays())
    normals, index, count = normals[mask], np.full(mask.shape, -1), mask.sum()
    index[mask] = np.arange(count)
    pairs = np.hstack([np.stack([grid[:-1].ravel(), grid[1:].ravel()]) for grid in (index, index.T)])
    first, second = pairs[:, pairs.min(0) >= 0]
    between = (normals[first] + normals[second]) / 2
    slopes = [sign * (between * directions[end]).sum(1) for sign, end in ((-1, first), (1, second))]
    places = np.tile(np.arange(len(first)), 2), np.concatenate([first, second])
    steps = sparse.csr_array((np.concatenate(slopes), places), (len(first), count))
    gaps = (between * (origins[first] - origins[second])).sum(1)
    axis = camera.world_to_camera[2, :3]
    plane = -(origins @ axis) / (directions @ axis)
    anchors = np.where(ndimage.binary_erosion(mask)[mask], 1e-8, ANCHOR**2)
    depths = spsolve((steps.T @ steps + sparse.diags_array(anchors)).tocsc(), steps.T @ gaps + anchors * plane)
    points: Array = origins + np.atleast_1d(depths)[:, None] * directions
    return points


def is_concave(points: Array, mask: Array, camera: Camera) -> bool:
    """Whether the middle of a sheet lies deeper than its mean, by more than a pixel's width."""
    depths, inwards = camera.project(points)[1], ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1][mask]
    return bool(depths[inwards >= CENTRE * inwards.max()].mean() > depths.mean() + ORTHO_WIDTH / len(mask))


def poisson_field(points: Array, normals: Array, size: int) -> Array:
    """On `grid_points`, the field whose gradient is nearest to the normals, which are as long as their areas.

    It is 0 at the points on average, and negative inside.
    """
    places = (points + BOUND) * (size - 1) / (2 * BOUND)
    divergence = np.zeros((size,) * 3, np.float32)
    for axis, parts in enumerate(normals.T):
        spread = np.histogramdd(places, size, [(-0.5, size - 0.5)] * 3, weights=parts)[0].astype(np.float32)
        divergence += ndimage.gaussian_filter(spread, 1, order=np.eye(3, dtype=int)[axis])
    along = 2 * np.cos(np.pi * np.arange(size, dtype=np.float32) / size) - 2
    eigenvalues = along[:, None, None] + along[:, None] + along
    eigenvalues[0, 0, 0] = np.inf
    field = fft.idctn(fft.dctn(divergence) / eigenvalues)
    field -= ndimage.map_coordinates(field, places.T, order=1).mean()
    scaled: Array = field / np.abs(field).max()
    return scaled


def _has_hole(mask: Array) -> bool:
    return bool((ndimage.binary_fill_holes(mask) & ~mask).sum() > 2)


def _sphere(hull: Trimesh) -> Trimesh:
    sphere: Trimesh = trimesh.creation.icosphere(3, hull.extents.max() / 2).apply_translation(hull.bounds.mean(0))
    return sphere


def _from_depths(views: SixViews, cameras: list[Camera], hull: Trimesh, size: int) -> Trimesh:
    masks, small = views.masks > 0.5, views.resized(size)
    if not all((small.masks[view] > 0.5).any() for view in SHEETS):
        return hull
    sheets, areas = [], []
    for view in SHEETS:
        mask, camera = small.masks[view] > 0.5, cameras[view].resized(size, size)
        sheets.append(integrate(small.normals[view], mask, camera))
        if is_concave(sheets[-1], mask, camera):
            return hull if any(map(_has_hole, masks)) else _sphere(hull)  # a sphere would lose the hole
        areas.append(small.normals[view][mask] / np.abs(small.normals[view][mask][:, 2:]).clip(0.3))
    # A sheet is as far forward, or back, as the side views say that the object reaches.
    sheets[0][:, 2] += hull.bounds[1, 2] - sheets[0][:, 2].max()
    sheets[1][:, 2] += hull.bounds[0, 2] - sheets[1][:, 2].min()
    field = poisson_field(np.concatenate(sheets), np.concatenate(areas), size)
    carved = np.maximum(field, 0.5 - hull_coverage(views.masks, cameras, size))  # which keeps every hole open
    return grid_surface(carved, BOUND) if (carved < 0).any() else hull


def first_mesh(start: Start, views: SixViews, cameras: list[Camera], size: int) -> Trimesh:
    hull = visual_hull(views.masks, cameras, size)
    return hull if start == "hull" else _sphere(hull) if start == "sphere" else _from_depths(views, cameras, hull, size)
