"""Unwrap a closed mesh into a square of texture."""

import numpy as np
import xatlas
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
    planes = np.stack([np.roll(np.abs(AXES), 1, 1), np.roll(AXES, 2, 1)], -1)
    return connected_components(links, directed=False)[1], mesh.triangles @ planes[directions]


def unwrap(mesh: Trimesh, size: int, apart: Array) -> tuple[Array, Array, Array]:
    """For each vertex of the cut mesh, the one that it came from and its place in the unit square; and its faces."""
    owners, corners = charts(mesh, apart)
    keys = owners[:, None].astype(np.int64) * len(mesh.vertices) + mesh.faces
    _, first, faces = np.unique(keys, return_index=True, return_inverse=True)
    atlas, options = xatlas.Atlas(), xatlas.PackOptions()
    options.resolution, options.padding = size, PADDING
    flat = corners.reshape(-1, 2)[first] * size
    atlas.add_uv_mesh(flat.astype(np.float32), faces.reshape(-1, 3).astype(np.uint32), owners[:, None].astype(np.uint32))
    atlas.generate(pack_options=options)
    sources, faces, places = atlas[0]
    return mesh.faces.ravel()[first][sources], places, faces.astype(np.int64)
