"""Unwrap a closed mesh into a square of texture."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.geometry.remeshing import twin_edges

AXES = np.concatenate([np.eye(3), -np.eye(3)])
STEEPEST = 0.3  # the least cosine of a face with its chart's axis, which bounds the stretch
SMOOTHING = 8
PADDING = 2  # texels round each chart


def _directions(mesh: Trimesh, neighbours: Array) -> Array:
    """For each face, the axis along which to flatten it: one that it faces, and if it can be, its neighbours'."""
    own = mesh.face_normals @ AXES.T
    votes = own
    for _ in range(SMOOTHING):
        votes = (votes + votes[neighbours].sum(1)) / 4
    chosen: Array = np.where(own > STEEPEST, votes, own - 3).argmax(1)
    return chosen


def charts(mesh: Trimesh, apart: Array) -> tuple[Array, Array]:
    """Each face's chart, and its corners in that chart's plane. Neighbours share a chart only if equal in `apart`."""
    neighbours = twin_edges(np.array(mesh.faces)).reshape(-1, 3) // 3
    directions = _directions(mesh, neighbours)
    faces, sides = np.nonzero((directions[neighbours] == directions[:, None]) & (apart[neighbours] == apart[:, None]))
    links = coo_array((np.ones(len(faces)), (faces, neighbours[faces, sides])), (len(neighbours),) * 2)
    planes = np.stack([np.roll(AXES, 2, 1), np.roll(np.abs(AXES), 1, 1)], -1)
    return connected_components(links, directed=False)[1], mesh.triangles @ planes[directions]


def _shelve(boxes: Array) -> Array | None:
    """The corners of boxes, tallest first, in rows across the unit square. None if they do not fit."""
    ends, corners, first, top = np.append(0, boxes[:, 0].cumsum()), np.empty_like(boxes), 0, 0.0
    while first < len(boxes):
        last = int(ends.searchsorted(ends[first] + 1, "right")) - 1
        if last == first or top + boxes[first, 1] > 1:
            return None
        corners[first:last, 0], corners[first:last, 1] = ends[first:last] - ends[first], top
        first, top = last, top + boxes[first, 1]
    return corners


def pack(sizes: Array, gap: float) -> tuple[Array, float]:
    """The corners of rectangles in the unit square, `gap` apart, and nearly the largest scale at which they fit."""
    order, scale = np.argsort(-sizes[:, 1], kind="stable"), 1 / np.sqrt(sizes.prod(1).sum())
    gap = min(gap, 0.5 / np.sqrt(len(sizes)))
    while (corners := _shelve(scale * sizes[order] + gap)) is None:
        scale *= 0.98
    return corners[order.argsort()] + gap / 2, float(scale)


def unwrap(mesh: Trimesh, size: int, apart: Array) -> tuple[Array, Array, Array]:
    """For each vertex of the cut mesh, the one that it came from and its place in the unit square; and its faces."""
    owners, corners = charts(mesh, apart)
    keys = owners[:, None].astype(np.int64) * len(mesh.vertices) + mesh.faces
    _, first, faces = np.unique(keys, return_index=True, return_inverse=True)
    owners, flat = owners[first // 3], corners.reshape(-1, 2)[first]
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    flat = flat - np.minimum.reduceat(flat, starts)[owners]
    sizes = np.maximum.reduceat(flat, starts)
    tall = (sizes[:, 1] > sizes[:, 0])[owners]  # these are laid on their side
    flat[tall] = np.column_stack([flat[:, 1], sizes[owners, 0] - flat[:, 0]])[tall]
    origins, scale = pack(-np.sort(-sizes), 2 * PADDING / size)
    return mesh.faces.ravel()[first], origins[owners] + scale * flat, faces.reshape(-1, 3)
