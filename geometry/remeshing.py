"""Isotropic remeshing of a closed, oriented manifold. No operation changes its topology.

Half-edge 3 f + k of face f leaves its corner k. `starts` holds each one's vertex, or -1 once it is removed, and
`twins` the one that runs back along it. A row of `rows` is a vertex's position, and whatever else travels with it.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.core.jit import kernel

LONG, SHORT = 1.5, 0.6  # an edge is split or collapsed beyond these shares of the target length
MOST_NEIGHBOURS = 12
BEND = 0.5  # the cosine of the most that a collapse or a flip may turn a face
CRUMB = 8  # vertices


def twin_edges(faces: Array) -> Array:
    """Raises a ValueError unless each edge has two faces, which run along it in opposite directions."""
    starts, ends, count = faces.ravel(), np.roll(faces, -1, 1).ravel(), int(faces.max()) + 1
    forth, back = starts.astype(np.int64) * count + ends, ends.astype(np.int64) * count + starts
    order, twins = forth.argsort(), np.empty(len(starts), np.int64)
    twins[back.argsort()] = order
    if (forth[twins] != back).any() or not np.diff(forth[order]).all():
        raise ValueError("the mesh is not a closed, oriented manifold")
    return twins


@kernel(inline=True)
def _next(edge: int) -> int:
    return edge - 2 if edge % 3 == 2 else edge + 1


@kernel(inline=True)
def _previous(edge: int) -> int:
    return edge + 2 if edge % 3 == 0 else edge - 1


@kernel(inline=True)
def _join(twins: Array, first: int, second: int) -> None:
    twins[first], twins[second] = second, first


Point = tuple[float, float, float]


@kernel(inline=True)
def _at(rows: Array, vertex: int) -> Point:
    return rows[vertex, 0], rows[vertex, 1], rows[vertex, 2]


@kernel(inline=True)
def _minus(p: Point, q: Point) -> Point:
    return p[0] - q[0], p[1] - q[1], p[2] - q[2]


@kernel(inline=True)
def _dot(p: Point, q: Point) -> float:
    return p[0] * q[0] + p[1] * q[1] + p[2] * q[2]


@kernel(inline=True)
def _squared(p: Point, q: Point) -> float:
    return float(_dot(_minus(p, q), _minus(p, q)))


@kernel(inline=True)
def _normal(p: Point, q: Point, r: Point) -> Point:
    u, v = _minus(q, p), _minus(r, p)
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@kernel(inline=True)
def _agree(p: Point, q: Point, cosine: float) -> bool:
    return bool(_dot(p, q) >= cosine * np.sqrt(_dot(p, p) * _dot(q, q)))


@kernel()
def _split(rows: Array, starts: Array, twins: Array, vertices: int, edges: int, longest: float) -> tuple[int, int]:
    for edge in range(edges):
        a, b = starts[edge], starts[_next(edge)]
        if a > b or _squared(_at(rows, a), _at(rows, b)) <= longest**2:
            continue
        for channel in range(rows.shape[1]):
            rows[vertices, channel] = (rows[a, channel] + rows[b, channel]) / 2
        twin = twins[edge]
        for old, new in ((edge, edges), (twin, edges + 3)):
            onward = _next(old)
            starts[new], starts[new + 1], starts[new + 2] = vertices, starts[onward], starts[_previous(old)]
            starts[onward] = vertices
            _join(twins, new + 1, twins[onward])
            _join(twins, new + 2, onward)
        _join(twins, edge, edges + 3)
        _join(twins, twin, edges)
        vertices, edges = vertices + 1, edges + 6
    return vertices, edges


@kernel()
def _may_collapse(rows: Array, starts: Array, twins: Array, marks: Array, edge: int, longest: float) -> bool:
    """The ends must share two neighbours alone; and no edge may grow too long, and no face turn too far."""
    p, q = _at(rows, starts[edge]), _at(rows, starts[_next(edge)])
    middle, shared = ((p[0] + q[0]) / 2, (p[1] + q[1]) / 2, (p[2] + q[2]) / 2), 0
    for first in (edge, twins[edge]):
        spoke, own, other = twins[_previous(first)], _at(rows, starts[first]), starts[_next(first)]
        while spoke != first:
            near, far = starts[_next(spoke)], starts[_previous(spoke)]
            shared += marks[near] == edge
            marks[near] = edge
            r, s = _at(rows, near), _at(rows, far)
            if _squared(middle, r) > longest**2:
                return False
            if far != other and not _agree(_normal(own, r, s), _normal(middle, r, s), BEND):
                return False
            spoke = twins[_previous(spoke)]
    return shared == 2


@kernel()
def _collapse(rows: Array, starts: Array, twins: Array, valences: Array, shortest: float, longest: float) -> None:
    marks = np.full(len(rows), -1)
    for edge in range(len(starts)):
        a, b, twin = starts[edge], starts[_next(edge)], twins[edge]
        if a < 0 or a > b:
            continue
        c, d = starts[_previous(edge)], starts[_previous(twin)]
        # A vertex with three neighbours is the tip of a spike, or a fold, and goes whatever its edges' length.
        if _squared(_at(rows, a), _at(rows, b)) >= shortest**2 and min(valences[a], valences[b]) > 3:
            continue
        if min(valences[c], valences[d]) <= 3 or valences[a] + valences[b] - 4 > MOST_NEIGHBOURS:
            continue
        if not _may_collapse(rows, starts, twins, marks, edge, longest):
            continue
        spoke = twins[_previous(twin)]
        while spoke != twin:
            starts[spoke], spoke = a, twins[_previous(spoke)]
        for side in (edge, twin):
            _join(twins, twins[_next(side)], twins[_previous(side)])
            starts[side] = starts[_next(side)] = starts[_previous(side)] = -1
        for channel in range(rows.shape[1]):
            rows[a, channel] = (rows[a, channel] + rows[b, channel]) / 2
        valences[a], valences[b] = valences[a] + valences[b] - 4, 0
        valences[c], valences[d] = valences[c] - 1, valences[d] - 1


@kernel()
def _flip(rows: Array, starts: Array, twins: Array, valences: Array) -> None:
    """Towards six neighbours for each vertex, where the surface is nearly flat."""
    for edge in range(len(starts)):
        a, b, twin = starts[edge], starts[_next(edge)], twins[edge]
        if a < 0 or a > b:
            continue
        c, d = starts[_previous(edge)], starts[_previous(twin)]
        if valences[a] + valences[b] - valences[c] - valences[d] <= 2 or min(valences[a], valences[b]) <= 3:
            continue
        p, q, r, s = _at(rows, a), _at(rows, b), _at(rows, c), _at(rows, d)
        if not (_agree(_normal(p, q, r), _normal(q, p, s), BEND) and _agree(_normal(s, r, p), _normal(r, s, q), BEND)):
            continue
        spoke = twins[_next(edge)]
        while spoke != _previous(edge) and starts[_next(spoke)] != d:
            spoke = twins[_previous(spoke)]
        if spoke != _previous(edge):  # c and d are joined already
            continue
        bc, ca, ad, db = twins[_next(edge)], twins[_previous(edge)], twins[_next(twin)], twins[_previous(twin)]
        starts[edge], starts[_next(edge)], starts[_previous(edge)] = d, c, a
        starts[twin], starts[_next(twin)], starts[_previous(twin)] = c, d, b
        for inner, outer in ((_next(edge), ca), (_previous(edge), ad), (_next(twin), db), (_previous(twin), bc)):
            _join(twins, inner, outer)
        valences[a], valences[b] = valences[a] - 1, valences[b] - 1
        valences[c], valences[d] = valences[c] + 1, valences[d] + 1


def remesh(rows: Array, faces: Array, twins: Array, length: float) -> tuple[Array, Array, Array]:
    """One round of splits, collapses and flips towards edges of `length`. Returns the new rows, faces and twins."""
    vertices, edges = len(rows), faces.size
    rows = np.pad(np.ascontiguousarray(rows, np.float32), ((0, edges), (0, 0)))
    starts, twins = (np.pad(each.ravel().astype(np.int64), (0, 6 * edges)) for each in (faces, twins))
    vertices, edges = _split(rows, starts, twins, vertices, edges, LONG * length)
    rows, starts, twins = rows[:vertices], starts[:edges], twins[:edges]
    valences = np.bincount(starts, minlength=vertices)
    _collapse(rows, starts, twins, valences, SHORT * length, LONG * length)
    _flip(rows, starts, twins, valences)
    used, kept = valences > 0, starts >= 0
    return rows[used], (used.cumsum() - 1)[starts[kept]].reshape(-1, 3), (kept.cumsum() - 1)[twins[kept]]


def without_crumbs(mesh: Trimesh) -> Trimesh:
    """A piece that shrinks to nothing keeps a few vertices, as no collapse may remove it."""
    pieces = connected_components(mesh.edges_sparse, directed=False)[1]
    sizes = np.bincount(pieces)
    kept = (sizes > min(CRUMB, int(sizes.max()) - 1))[pieces]
    return Trimesh(mesh.vertices[kept], (kept.cumsum() - 1)[mesh.faces[kept[mesh.faces[:, 0]]]], process=False)
