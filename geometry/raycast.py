"""Where a camera's rays meet a mesh."""

import numpy as np
from trimesh import Trimesh
from trimesh.ray.ray_pyembree import RayMeshIntersector

from viewbench.core.images import Array
from viewbench.geometry.cameras import Camera


def first_hits(mesh: Trimesh, cameras: list[Camera]) -> tuple[Array, Array, Array]:
    """Which pixels hit, camera x height x width; and for those the points, and the normals that face the camera."""
    origins, directions = map(np.stack, zip(*(camera.rays() for camera in cameras), strict=True))
    faces = RayMeshIntersector(mesh).intersects_first(origins.reshape(-1, 3), directions.reshape(-1, 3))
    hit = faces.reshape(origins.shape[:3]) >= 0
    faces, origins, directions = faces[hit.ravel()], origins[hit], directions[hit]
    normals = mesh.face_normals[faces]
    slopes = (normals * directions).sum(1, keepdims=True)
    heights = ((mesh.vertices[mesh.faces[faces, 0]] - origins) * normals).sum(1, keepdims=True)
    sound = np.abs(slopes[:, 0]) > 1e-9
    hit[hit] = sound
    points = origins[sound] + directions[sound] * heights[sound] / slopes[sound]
    return hit, points, -np.sign(slopes[sound]) * normals[sound]
