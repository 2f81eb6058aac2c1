"""Points on a surface, and the distances between two sets of them."""

import numpy as np
from scipy.spatial import KDTree
from trimesh import Trimesh
from trimesh.sample import sample_surface

from viewbench.core.images import Array
from viewbench.core.seeds import derive_seed
from viewbench.eval.protocols import MeshRules
from viewbench.geometry.cameras import Camera, intrinsics, look_at, orbit

VOXEL = 0.01


class Cloud:
    """Points with normals, and a k-d tree of them."""

    def __init__(self, points: Array, normals: Array | None = None) -> None:
        # Boxes that are shrunk to their points make a search from off the surface many times slower.
        options = {"leafsize": 32, "compact_nodes": False, "balanced_tree": False}
        order = KDTree(points, **options).indices  # with neighbours adjacent in memory, searches stay in the cache
        self.points, self.normals = points[order], np.zeros_like(points) if normals is None else normals[order]
        self.tree = KDTree(self.points, **options)

    def nearest(self, points: Array) -> tuple[Array, Array]:
        """The distance from each point to this cloud, and the index of its neighbour."""
        distances, indices = self.tree.query(points, workers=-1 if len(points) > 5000 else 1)
        return distances, indices


def sample(mesh: Trimesh, count: int, stream: str) -> Cloud:
    """Uniform by area. Each stream draws points of its own, the same ones every time."""
    points, faces = sample_surface(mesh, count, seed=derive_seed("surface", stream))[:2]
    return Cloud(np.asarray(points), mesh.face_normals[faces])


def scan(mesh: Trimesh) -> Cloud:
    """SyncDreamer's points: 16 depth maps from a ring of cameras, merged and thinned to one point a voxel."""
    from viewbench.geometry.raycast import first_hits

    lens = intrinsics(256 * 35 / 32, 256 * 35 / 32, 128, 128)
    _, points, normals = first_hits(
        mesh, [Camera(look_at(orbit(22.5 * k, 30, 1.5)), lens, 256, 256) for k in range(16)]
    )
    if not len(points):
        raise ValueError("none of the protocol's 16 cameras sees it; is it in the truth's frame?")
    cells = np.floor((points - points.min(0)) / VOXEL + 0.5).astype(int)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(0) + 1))
    _, first, voxels, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return Cloud(np.column_stack([np.bincount(voxels, axis) / counts for axis in points.T]), normals[first])


def compare(first: Cloud, second: Cloud, rules: MeshRules) -> dict[str, float]:
    """Chamfer distance, F-score and normal consistency."""
    means, shares, cosines = [], [], []
    for source, target in ((first, second), (second, first)):
        distances, neighbours = target.nearest(source.points)
        means.append((np.square(distances) if rules.squared else distances).mean())
        shares.append((distances < rules.fscore_threshold).mean())
        cosines.append(np.abs(np.einsum("ij,ij->i", source.normals, target.normals[neighbours])).mean())
    return {
        "chamfer": float(sum(means) / (2 if rules.directions == "mean" else 1)),
        "fscore": float(2 * shares[0] * shares[1] / sum(shares)) if sum(shares) else 0.0,
        "normal_consistency": float(np.mean(cosines)),
    }
