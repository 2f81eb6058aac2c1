"""Faces that lie in each other, as when a file repeats a wall to make it two-sided. A path tracer blackens them."""

import numpy as np
from trimesh import Trimesh
from trimesh.ray.ray_pyembree import RayMeshIntersector

from viewbench.core.images import Array
from viewbench.core.seeds import rng

JITTER = 1e-5  # for a mesh with a box diagonal of 1
PROBES = (((0.57, 0.24, 0.19), 1), ((0.19, 0.57, 0.24), -1), ((0.24, 0.19, 0.57), 1))  # a place on a face, and a side


def layers(mesh: Trimesh) -> Array:
    """For each face, a number that is above those of the earlier faces that it lies in. Most have 0."""
    normals, count = mesh.face_normals, len(mesh.faces)
    # With each face a little off its plane, a ray from one side or the other meets its twin first.
    corners = mesh.triangles + (normals * rng("coincidence").uniform(-JITTER, JITTER, (count, 1)))[:, None]
    caster = RayMeshIntersector(Trimesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3), process=False))
    faces, pairs = np.flatnonzero(np.linalg.norm(normals, axis=1) > 0.5), []
    for weights, side in PROBES:
        points = weights @ mesh.triangles[faces]
        met = caster.intersects_first(points + 2 * side * JITTER * normals[faces], -side * normals[faces])
        heights = ((mesh.triangles[met, 0] - points) * normals[met]).sum(1)
        parallel = np.abs((normals[met] * normals[faces]).sum(1)) > 0.9999
        pairs.append(np.column_stack([faces, met])[(met >= 0) & (met != faces) & parallel & (np.abs(heights) < JITTER)])
    found = np.zeros(count, int)
    for earlier, later in np.unique(np.sort(np.concatenate(pairs), 1), axis=0):
        found[later] = max(found[later], found[earlier] + 1)
    return found
