"""Seeded, coloured, multi-part objects: animals, vehicles, furniture, houses, vessels, figures and sculptures.

Each has at least one part on one side only, so none is its own mirror image. The parts are united into one closed
surface: faces hidden inside would count in a Chamfer distance, and no method could see them.
"""

import colorsys
from collections.abc import Callable, Iterator

import numpy as np
from manifold3d import Manifold, OpType
from trimesh import Trimesh

from viewbench.core.seeds import rng
from viewbench.geometry.meshes import coloured

Vector = tuple[float, float, float]
Parts = Iterator[tuple[Manifold, int]]  # solids, each with its place in the palette
SEGMENTS = 32
SIDES = (-1, 1)


def _box(size: Vector, at: Vector) -> Manifold:
    return Manifold.cube(size, center=True).translate(at)


def _ball(size: Vector, at: Vector) -> Manifold:
    return Manifold.sphere(0.5, SEGMENTS).scale(size).translate(at)


def _post(size: Vector, at: Vector, taper: float = 1.0, segments: int = SEGMENTS) -> Manifold:
    return Manifold.cylinder(1, 0.5, 0.5 * taper, segments, center=True).rotate((-90, 0, 0)).scale(size).translate(at)


def _disc(diameter: float, thickness: float, at: Vector) -> Manifold:
    return Manifold.cylinder(thickness, diameter / 2, diameter / 2, SEGMENTS, center=True).translate(at)


def _solid(random: np.random.Generator, size: Vector, at: Vector) -> Manifold:
    shapes: tuple[Callable[[Vector, Vector], Manifold], ...] = (_box, _ball, _post)
    return shapes[random.integers(3)](size, at)


def _animal(random: np.random.Generator) -> Parts:
    u = random.uniform
    length, height, depth, leg, thick, head = (
        u(0.9, 1.4),
        u(0.5, 0.8),
        u(0.5, 0.8),
        u(0.3, 0.7),
        u(0.16, 0.26),
        u(0.4, 0.6),
    )
    yield (_ball if u() < 0.6 else _box)((length, height, depth), (0, 0, 0)), 0
    for end in SIDES:
        for z in SIDES:
            tall = leg + height / 2
            yield _post((thick, tall, thick), (0.26 * end * length, -tall / 2, 0.22 * z * depth)), 1
    x, y = 0.48 * length, u(0.15, 0.45) * height
    yield _solid(random, (head, head, head), (x, y, 0)), 2
    yield _post((0.2, 0.5, 0.2), (x, y + 0.5 * head, random.choice(SIDES) * 0.2 * head), taper=0.1), 3
    yield (
        _post((0.15, 0.6, 0.15), (0, 0.3, 0), 0.4).rotate((u(-40, 40), 0, u(10, 80))).translate((-0.4 * length, 0, 0)),
        3,
    )


def _vehicle(random: np.random.Generator) -> Parts:
    u = random.uniform
    length, height, depth, wheel, cabin = u(1.1, 1.7), u(0.3, 0.5), u(0.6, 0.9), u(0.3, 0.55), u(0.3, 0.6)
    yield _box((length, height, depth), (0, 0, 0)), 0
    yield _solid(random, (u(0.3, 0.55) * length, 2 * cabin, 0.9 * depth), (u(0, 0.2) * length, 0.4 * cabin, 0)), 1
    for x in np.linspace(-0.32, 0.32, random.integers(2, 4)):
        for z in SIDES:
            yield _disc(wheel, 0.18, (x * length, -height / 2, z * depth / 2)), 2
    tall = u(0.5, 0.9)
    yield _post((0.2, tall, 0.2), (-0.36 * length, tall / 2, random.choice(SIDES) * 0.28 * depth)), 3


def _furniture(random: np.random.Generator) -> Parts:
    u = random.uniform
    width, depth, top, leg, thick = u(0.8, 1.5), u(0.7, 1.0), u(0.12, 0.3), u(0.35, 0.9), u(0.12, 0.22)
    yield _box((width, top, depth), (0, 0, 0)), 0
    shape = _box if u() < 0.5 else _post
    for x in SIDES:
        for z in SIDES:
            yield (
                shape((thick, leg, thick), (x * (width / 2 - 0.7 * thick), -leg / 2, z * (depth / 2 - 0.7 * thick))),
                1,
            )
    if u() < 0.6:
        back = u(0.5, 1.0)
        yield _box((0.98 * width, back, 0.16), (0, back / 2, 0.09 - depth / 2)), 2
    size = u(0.3, 0.5)
    yield (
        _solid(random, (size, size, size), (random.choice(SIDES) * 0.27 * width, top / 2 + 0.4 * size, 0.15 * depth)),
        3,
    )


def _house(random: np.random.Generator) -> Parts:
    u = random.uniform
    width, height, depth, roof, round_ = u(0.7, 1.2), u(0.6, 1.3), u(0.7, 1.1), u(0.35, 0.8), u() < 0.35
    yield (_post if round_ else _box)((width, height, depth), (0, 0, 0)), 0
    cone = (
        _post((1, 1, 1), (0, 0, 0), 0.05) if round_ else _post((1.41, 1, 1.41), (0, 0, 0), 0.05, 4).rotate((0, 45, 0))
    )
    yield cone.scale((1.2 * width, roof, 1.2 * depth)).translate((0, (height + roof) / 2 - 0.01, 0)), 1
    side, wing = random.choice(SIDES), u(0.4, 0.7) * height
    yield _box((u(0.5, 0.9), wing, 0.6 * depth), (side * width / 2, (wing - height) / 2 + 0.01, u(-0.15, 0.15))), 2
    yield _box((0.26, 0.45, 0.3), (0, 0.24 - height / 2, depth / 2 - 0.1)), 3
    yield _box((0.16, roof, 0.16), (-0.28 * side * width, (height + roof) / 2, -0.15 * depth)), 3


def _vessel(random: np.random.Generator) -> Parts:
    u = random.uniform
    width, height, ring = u(0.7, 1.2), u(0.7, 1.3), u(0.45, 0.65)
    body = (
        _ball((width, height, width), (0, 0, 0)) if u() < 0.5 else _post((width, height, width), (0, 0, 0), u(0.7, 1.1))
    )
    yield body, 0
    at = (0.5 * width, 0.0, 0.0)
    yield _disc(ring, 0.15, at) - _disc(ring - 0.25, 0.3, at), 1
    yield _solid(random, (u(0.3, 0.6) * width, u(0.3, 0.7), 0.4 * width), (0, height / 2, 0)), 2
    spout = _post((0.3, 0.5 + width / 2, 0.3), (0, 0.25 + width / 4, 0), 0.5)
    yield spout.rotate((0, 0, u(45, 75))).rotate((0, random.choice(SIDES) * u(20, 70), 0)), 3


def _figure(random: np.random.Generator) -> Parts:
    u = random.uniform
    width, height, depth, head, limb, leg = (
        u(0.55, 0.9),
        u(0.6, 0.9),
        u(0.4, 0.6),
        u(0.4, 0.65),
        u(0.18, 0.28),
        u(0.3, 0.7),
    )
    yield _solid(random, (width, height, depth), (0, 0, 0)), 0
    yield _solid(random, (head, head, head), (0, height / 2 + 0.35 * head, 0)), 1
    raised = random.choice(SIDES)
    for side in SIDES:
        yield _post((limb, leg + height / 2, limb), (0.22 * side * width, -(leg + height / 2) / 2, 0)), 2
        swing = (u(-50, 0), 0, side * (u(95, 150) if side == raised else u(20, 60)))
        yield _post((limb, 0.75, limb), (0, -0.37, 0)).rotate(swing).translate((0.3 * side * width, 0.2 * height, 0)), 3


def _sculpture(random: np.random.Generator) -> Parts:
    u = random.uniform
    at = np.zeros(3)
    for part in range(random.integers(4, 7)):
        size = u(0.35, 0.9, 3)
        yield _solid(random, tuple(size), (0, 0, 0)).rotate((0, u(0, 90), 0)).translate(tuple(at)), part % 4
        direction = random.normal(size=3) + (0, 0.7, 0)
        at = at + 0.5 * size * direction / np.linalg.norm(direction)


FAMILIES = (_animal, _vehicle, _furniture, _house, _vessel, _figure, _sculpture)


def object_id(seed: int, index: int) -> str:
    return f"{FAMILIES[index % len(FAMILIES)].__name__[1:]}_{seed}_{index:05d}"


def generate_object(seed: int, index: int) -> Trimesh:
    """Object number `index` of the endless series that `seed` names, with y up and turned at random about y."""
    random = rng("object", seed, index)
    hue = random.uniform()
    hues = hue + np.array([0, *random.uniform(0.1, 0.9, 3)])
    palette = np.array(
        [colorsys.hsv_to_rgb(h % 1, random.uniform(0.4, 0.95), random.uniform(0.45, 0.95)) for h in hues]
    )
    solids, colours = [], {}
    for solid, colour in FAMILIES[index % len(FAMILIES)](random):
        solids.append(solid.as_original())
        colours[solids[-1].original_id()] = colour
    union = Manifold.batch_boolean(solids, OpType.Add).rotate((0, random.uniform(0, 360), 0)).to_mesh()
    paint = np.repeat([colours[part] for part in union.run_original_id], np.diff(union.run_index))
    # A vertex on the border between two colours is stored once for each.
    corners, faces = np.unique(np.column_stack([union.tri_verts.ravel(), paint]), axis=0, return_inverse=True)
    return coloured(union.vert_properties[corners[:, 0], :3], faces.reshape(-1, 3), palette[corners[:, 1]])
