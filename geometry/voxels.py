"""Rebuild a closed mesh from the volume that it encloses."""

import math

import numpy as np
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.geometry.meshes import zero_surface

FINER = 2  # samples along each side of a cell
LEVEL = 0.45  # no share of the samples equals it
OFF_GRID = (0.0137, 0.0291, 0.0)  # in samples, so that no column runs exactly along an edge


@kernel()
def _count_crossings(points: Array, faces: Array, changes: Array) -> None:
    """Where a column along z enters the mesh, add 1 to the next sample; where it leaves, -1."""
    for face in faces:
        a, b, c = points[face[0]], points[face[1]], points[face[2]]
        for x in range(math.ceil(min(a[0], b[0], c[0])), math.floor(max(a[0], b[0], c[0])) + 1):
            for y in range(math.ceil(min(a[1], b[1], c[1])), math.floor(max(a[1], b[1], c[1])) + 1):
                wa = (b[0] - x) * (c[1] - y) - (c[0] - x) * (b[1] - y)
                wb = (c[0] - x) * (a[1] - y) - (a[0] - x) * (c[1] - y)
                wc = (a[0] - x) * (b[1] - y) - (b[0] - x) * (a[1] - y)
                if min(wa, wb, wc) > 0 or max(wa, wb, wc) < 0:
                    z = (wa * a[2] + wb * b[2] + wc * c[2]) / (wa + wb + wc)
                    changes[x, y, math.ceil(z)] += 1 if wa < 0 else -1


def occupancy(vertices: Array, faces: Array, cell: float) -> tuple[Array, Array]:
    """The share of each cell that the mesh winds round at least once, and the centre of the first cell."""
    low, step = vertices.min(0).astype(float) - cell, cell / FINER
    cells = np.ceil((vertices.max(0) - low) / cell).astype(int) + 2
    changes = np.zeros(cells * FINER, np.int8)
    _count_crossings(np.ascontiguousarray((vertices - low) / step - OFF_GRID), np.ascontiguousarray(faces), changes)
    inside = (changes.cumsum(2, np.int8) > 0).view(np.uint8)
    counts = sum(inside[x::FINER, y::FINER, z::FINER] for x, y, z in np.ndindex(FINER, FINER, FINER))
    return np.asarray(counts / np.float32(FINER**3)), low + step * (np.add(OFF_GRID, (FINER - 1) / 2))


def rebuilt(mesh: Trimesh, cell: float, kept: Array | None = None) -> Trimesh | None:
    """Without self-intersections, parts that are inside out, or ones much thinner than a cell: there a hole opens.

    The cells of the points `kept` stay solid. None if nothing is left.
    """
    shares, first = occupancy(np.array(mesh.vertices), np.array(mesh.faces), cell)
    if kept is not None:
        shares[tuple(np.rint((kept - first) / cell).astype(int).T)] = 1
    return zero_surface(LEVEL - shares, first, cell) if shares.max() > LEVEL else None
