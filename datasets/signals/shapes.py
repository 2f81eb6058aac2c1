"""Shapes as signals: signed distances, negative inside, that reach 1 at `TRUNCATION` from the surface."""

from collections.abc import Sequence
from itertools import product

import igl
import numpy as np
from scipy.spatial import KDTree
from trimesh import Trimesh
from trimesh.ray.ray_pyembree import RayMeshIntersector
from trimesh.sample import sample_surface
from trimesh.util import concatenate

from viewbench.core.images import Array
from viewbench.datasets.signals.samples import as_bytes, grid_of
from viewbench.geometry.meshes import zero_surface

REACH = 0.85  # of a shape's longest side, from the middle of the cube
TRUNCATION = 0.15
OFFSET = 0.04  # an observed point gives a sample this far to each side of the surface
OBSERVABLE = 512  # points to draw observations from
SURFACE, WHOLE = 4096, 3072
MARKS = 12  # points on each square of surface as wide as the truncation


def placement(mesh: Trimesh) -> Array:
    """The transform that centres a mesh in the cube."""
    matrix = np.eye(4)
    matrix[:3, 3] = -mesh.bounds.mean(0)
    matrix[:3] *= 2 * REACH / mesh.extents.max()
    return matrix


def placed(mesh: Trimesh) -> Trimesh:
    moved: Trimesh = Trimesh(mesh.vertices, mesh.faces, process=False).apply_transform(placement(mesh))
    return moved


def arrange(meshes: Sequence[Trimesh], random: np.random.Generator) -> Trimesh:
    """Each at under half its size, in a corner of the cube of its own."""
    corners = random.permutation(np.array([*product((-0.47, 0.47), repeat=3)]))
    parts = [
        placed(mesh).apply_scale(0.48).apply_translation(corner + random.uniform(-0.05, 0.05, 3))
        for mesh, corner in zip(meshes, corners, strict=False)
    ]
    return concatenate(parts)  # type: ignore[return-value]


def distances(mesh: Trimesh, points: Array, truncation: float = TRUNCATION) -> Array:
    """Inside is where the winding number's size exceeds 1/2, so a mesh need not be closed."""
    vertices, faces, points = np.array(mesh.vertices), np.array(mesh.faces), points.astype(float)
    # Most points are far from the surface. They need no distance, and those that lie together share a side.
    marks = sample_surface(mesh, int(MARKS * mesh.area / truncation**2) + 1, seed=0)[0]
    tree = KDTree(marks, compact_nodes=False, balanced_tree=False)
    near = np.isfinite(tree.query(points, distance_upper_bound=1.15 * truncation)[0])
    cells = np.rint(points[~near] / truncation).astype(int)
    _, first, which = np.unique(cells @ (1, 2**20, 2**40), return_index=True, return_inverse=True)
    inside = np.abs(igl.fast_winding_number(vertices, faces, np.vstack([points[~near][first], points[near]]))) > 0.5
    signed = np.empty(len(points))
    signed[~near] = np.where(inside[which], -1, 1)
    if near.any():
        sizes = np.sqrt(igl.point_mesh_squared_distance(points[near], vertices, faces)[0])
        signed[near] = np.where(inside[len(first) :], -1, 1) * np.minimum(sizes / truncation, 1)
    return signed


def sample_distances(mesh: Trimesh, count: int, random: np.random.Generator, truncation: float = TRUNCATION) -> Array:
    """Rows of a point and its value. Two in three lie near the surface."""
    near = sample_surface(mesh, 2 * count // 3, seed=int(random.integers(2**31)))[0]
    points = np.vstack(
        [near + random.normal(0, truncation / 2, near.shape), random.uniform(-1, 1, (count - len(near), 3))]
    )
    points = points.clip(-1, 1)
    return np.column_stack([points, distances(mesh, points, truncation)]).astype(np.float32)


def _both_sides(mesh: Trimesh, points: Array, normals: Array) -> Array:
    beside = (points[:, None] + np.array([OFFSET, -OFFSET])[:, None] * normals[:, None]).reshape(-1, 3)
    return np.column_stack([beside, distances(mesh, beside)])


def sample_shape(mesh: Trimesh, size: int, random: np.random.Generator, surface: int = SURFACE) -> dict[str, Array]:
    """The arrays of `SignalSet`. One side is what an orthographic camera sees from +z."""
    points, faces = sample_surface(mesh, SURFACE + surface, seed=int(random.integers(2**31)))[:2]
    normals = mesh.face_normals[faces]
    rays = np.tile([0.0, 0, 1], (SURFACE, 1))
    clear = ~RayMeshIntersector(mesh).intersects_any(points[:SURFACE] + 1e-4 * rays, rays)
    facing = clear & (np.abs(normals[:SURFACE, 2]) > 0.1)
    seen = np.resize(np.flatnonzero(facing if facing.any() else clear), OBSERVABLE)  # a sheet may be seen edge-on
    return {
        "grid": as_bytes(distances(mesh, grid_of(size, size, size))).reshape(size, size, size, 1),
        "whole": sample_distances(mesh, WHOLE, random),
        "sparse": _both_sides(mesh, points[:OBSERVABLE], normals[:OBSERVABLE]),
        "one-sided": _both_sides(mesh, points[seen], normals[seen]),
        "surface": points[SURFACE:],  # none of them is ever observed
    }


def surface_of(grid: Array) -> Trimesh | None:
    """Of values on `grid_of`; None if nothing is inside."""
    return zero_surface(grid, 1 / len(grid) - 1, 2 / len(grid)) if (grid < 0).any() else None
