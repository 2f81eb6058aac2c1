"""The shape operator of a mesh: how its normal turns along the surface."""

import numpy as np
from scipy.sparse import csr_array, eye_array
from trimesh import Trimesh

from viewbench.core.images import Array


def shape_operators(mesh: Trimesh) -> Array:
    """Vertex x 3 x 3, fitted to the change of the normals along the edges of two rings.

    Its eigenvalues are the principal curvatures, positive where the surface bulges outwards, and 0 along the normal.
    So, unlike Gaussian curvature, it tells a dent from a bump and a cylinder from a plane.
    """
    (starts, ends), normals, count = mesh.edges.T, mesh.vertex_normals, len(mesh.vertices)
    steps, turns = mesh.vertices[ends] - mesh.vertices[starts], normals[ends] - normals[starts]
    own = csr_array((np.ones(len(starts)), (starts, np.arange(len(starts)))), (count, len(starts)))
    ring = csr_array(mesh.edges_sparse, dtype=float) + eye_array(count)
    along = normals[:, :, None] * normals[:, None]

    def gathered(first: Array) -> Array:
        sums = ring @ (own @ (first[:, :, None] * steps[:, None]).reshape(-1, 9))
        flat: Array = (np.eye(3) - along) @ sums.reshape(-1, 3, 3) @ (np.eye(3) - along)
        return flat

    operators = gathered(turns) @ np.linalg.inv(gathered(steps) + along)
    symmetric: Array = (operators + operators.mT) / 2
    return symmetric
