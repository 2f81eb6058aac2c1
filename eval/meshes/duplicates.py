"""Find meshes that are the same shape, however each is turned, scaled, mirrored or triangulated."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from trimesh import Trimesh
from trimesh.sample import sample_surface

from viewbench.core.images import Array
from viewbench.eval.meshes.alignment import align

QUANTILES = np.linspace(0.1, 0.9, 9)
SIGNATURE_SIZE = 3 + 2 * len(QUANTILES)
NOISE, CANDIDATES = 0.02, 3


def signature(mesh: Trimesh) -> Array:
    """The principal spreads, and quantiles of the distances of points and of tangent planes from the centroid."""
    points, faces = sample_surface(mesh, 20_000, seed=0)[:2]
    points = (points - points.mean(0)) / np.sqrt(points.var(0).sum())
    spreads = np.sqrt(np.linalg.eigvalsh(np.cov(points.T)).clip(0))
    heights = np.abs((points * mesh.face_normals[faces]).sum(1))
    # Flat faces make the heights' quantiles jump, and their running sums do not.
    sums = np.sort(heights).cumsum()[(QUANTILES * len(heights)).astype(int)] / len(heights)
    return np.concatenate([spreads, np.quantile(np.linalg.norm(points, axis=1), QUANTILES), sums])


def candidates(queries: Array, known: Array, distance: float) -> Iterator[tuple[int, list[int]]]:
    """For each signature that has any, the few nearest among the known ones that could be within `distance`."""
    # The spread of a surface is about a quarter of its box diagonal.
    gaps, found = KDTree(known).query(queries, CANDIDATES, p=np.inf, distance_upper_bound=NOISE + 4 * distance)
    for row in np.flatnonzero(np.isfinite(gaps[:, 0])):
        yield int(row), found[row, np.isfinite(gaps[row])].tolist()


def _one_way(source: Trimesh, target: Trimesh) -> float:
    import igl

    points = sample_surface(source, 2000, seed=0)[0]
    return float(np.sqrt(igl.point_mesh_squared_distance(points, target.vertices, target.faces)[0]).mean())


def shape_distance(mesh: Trimesh, other: Trimesh, enough: float = 0) -> float:
    """The mean distance between the surfaces after the best fit, in box diagonals. It stops at one below `enough`."""
    best = np.inf
    for mirror in (1, -1):
        moved = mesh.copy().apply_scale((mirror, 1, 1))
        moved.apply_transform(align(moved, other))
        best = min(best, (_one_way(moved, other) + _one_way(other, moved)) / 2 / float(np.linalg.norm(other.extents)))
        if best <= enough:
            break
    return best
