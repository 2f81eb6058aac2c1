"""Volume IoU by winding numbers, which need no closed surface and count an overlap of parts once."""

from functools import cached_property

import igl
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import qmc
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.core.seeds import rng
from viewbench.geometry.meshes import grid_points

BATCH, MAX_BATCHES, ENOUGH_INSIDE = 2**15, 32, 4000


def is_watertight(mesh: Trimesh) -> bool:
    """Whether it is a closed, oriented manifold, once vertices at one place are joined, as a texture's seams need."""
    faces = np.unique(mesh.vertices, axis=0, return_inverse=True)[1].ravel()[mesh.faces]
    joined = Trimesh(mesh.vertices, faces, process=False)
    return bool(joined.is_watertight and joined.is_winding_consistent and igl.is_vertex_manifold(faces).all())


class Solid:
    def __init__(self, mesh: Trimesh) -> None:
        welded = Trimesh(mesh.vertices, mesh.faces, process=False)
        welded.merge_vertices()
        # A face that is stored once for each side would cancel itself.
        welded.update_faces(welded.unique_faces() & (welded.area_faces > 0))
        self.bounds = mesh.bounds
        self.vertices, self.faces = np.array(welded.vertices), np.array(welded.faces)
        if not welded.is_winding_consistent:
            # Each patch takes the side that most of its area has, so the wall of a cavity still faces inwards.
            faces, patches = igl.bfs_orient(self.faces)
            flipped = (faces != self.faces).any(1)
            backwards = np.bincount(patches, np.where(flipped, 1, -1) * welded.area_faces)[patches] > 0
            self.faces = np.where(backwards[:, None], faces[:, ::-1], faces)
        self._turn_parts_outwards(np.array(welded.edges_unique), np.array(welded.edges_unique_inverse))

    def _turn_parts_outwards(self, edges: Array, edge_uses: Array) -> None:
        """A closed part that is inside out would cancel what it crosses. One wholly inside the rest is a cavity."""
        count, parts = connected_components(coo_array((np.ones(len(edges)), edges.T), (len(self.vertices),) * 2), False)
        if count == 1 or not len(self.faces):
            return
        owners = parts[self.faces[:, 0]]
        volumes = np.bincount(owners, np.linalg.det(self.vertices[self.faces] - self.bounds.mean(0)), count)
        inverted = volumes * np.sign(volumes.sum() or 1) < 0
        inverted[parts[edges[np.bincount(edge_uses) % 2 == 1, 0]]] = False  # an open part has no volume to go by
        if inverted.any() and not inverted[owners].all():
            corners = np.flatnonzero(inverted[parts])
            winding = igl.fast_winding_number(self.vertices, self.faces[~inverted[owners]], self.vertices[corners])
            crossing = np.bincount(parts[corners], np.abs(winding) < 0.75, count) > 0
            self.faces = np.where(crossing[owners, None], self.faces[:, ::-1], self.faces)

    def contains(self, points: Array) -> Array:
        inside: Array = ((points >= self.bounds[0]) & (points <= self.bounds[1])).all(1)
        if inside.any() and len(self.faces):
            inside[inside] = np.abs(igl.fast_winding_number(self.vertices, self.faces, points[inside])) > 0.5
            return inside
        return np.zeros(len(points), bool)

    @cached_property
    def interior(self) -> Array:
        """Points spread evenly through the inside; none if it has no volume."""
        found, (low, high) = np.zeros((0, 3)), self.bounds
        if (high - low).min() < 1e-6 * (high - low).max():
            return found
        sequence = qmc.Sobol(3, seed=rng("volume"))
        for _ in range(MAX_BATCHES):
            points = low + sequence.random(BATCH) * (high - low)
            if len(found := np.concatenate([found, points[self.contains(points)]])) >= ENOUGH_INSIDE:
                break
        # A flat sheet has a winding number of 1/2 just beside it, and rounding lets a few such points in.
        return found if len(found) > 100 else found[:0]


def sampled_iou(prediction: Solid, truth: Solid) -> float | None:
    """From the share of each that lies in the other, so neither's size costs accuracy. None if the truth is flat."""
    if not len(truth.interior):
        return None
    if not len(prediction.interior):
        return 0.0
    precision, recall = truth.contains(prediction.interior).mean(), prediction.contains(truth.interior).mean()
    return float(1 / (1 / precision + 1 / recall - 1)) if precision and recall else 0.0


def grid_iou(prediction: Solid, truth: Solid) -> float | None:
    """On SyncDreamer's grid: 64 points a side, from -1 up to but not including 1."""
    points = grid_points(65, 1)[:-1, :-1, :-1].reshape(-1, 3).astype(float)
    first, second = prediction.contains(points), truth.contains(points)
    return float((first & second).sum() / (first | second).sum()) if second.any() else None
