"""The generated scenes. The truth lies in a folder of its own, which only scoring and the `true` shell read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import trimesh
from pydantic import Field, NonNegativeInt, PositiveInt
from trimesh import Trimesh

from viewbench.core.files import write_record
from viewbench.core.seeds import rng
from viewbench.core.settings import Settings
from viewbench.datasets.generated import generate_object
from viewbench.datasets.scenes.scene import Scene, View
from viewbench.datasets.transparent.gltf import Part, glass, inner_face
from viewbench.datasets.transparent.room import photograph
from viewbench.geometry.cameras import Camera, intrinsics, look_at, orbit
from viewbench.geometry.meshes import write_mesh

Kind = Literal["solid", "water", "container", "hollow", "nested", "empty"]
WALL_INDEX, INNER_GLASS, DISTANCE, FOCAL = 1.52, 1.9, 2.8, 1.18
OFF_CENTRE = 0.1  # so that no inner object lies on the sphere that its field starts as


class Rendering(Settings):
    views: int = Field(72, ge=9)
    resolution: int = Field(96, ge=16, le=2048)
    samples: PositiveInt = 64
    seed: NonNegativeInt = 0


@dataclass(frozen=True)
class Recipe:
    half_sizes: tuple[float, float, float]
    powers: tuple[float, float]  # of a superellipsoid, round y and along it: 2 is round, and more is square
    index: float  # of what fills it
    wall: float = 0
    holds: Literal["opaque", "glass", "nothing"] = "opaque"
    taper: float = 0
    dent: float = 0


RECIPES: dict[Kind, Recipe] = {
    "solid": Recipe((0.66, 0.6, 0.5), (3.2, 3.2), 1.6),
    "water": Recipe((0.6, 0.8, 0.6), (2, 2.4), 1.333, wall=0.004, taper=0.22),
    "container": Recipe((0.58, 0.72, 0.58), (2, 4), 1.38, wall=0.08),
    "hollow": Recipe((0.58, 0.72, 0.58), (2, 4), 1.0, wall=0.05),
    "nested": Recipe((0.82, 0.58, 0.64), (2.5, 2.2), 1.4, holds="glass"),
    "empty": Recipe((0.74, 0.7, 0.52), (2.3, 2.3), 1.7, holds="nothing", taper=-0.15, dent=0.2),
}


def shell_of(recipe: Recipe, random: np.random.Generator) -> Trimesh:
    ball, (across, along) = trimesh.creation.icosphere(5), recipe.powers
    x, y, z = np.abs(ball.vertices).T
    radii = ((x**across + z**across) ** (along / across) + y**along) ** (-1 / along)
    radii *= 1 - recipe.dent * np.exp(7 * (ball.vertices[:, 2] - 1))
    points = ball.vertices * radii[:, None] * recipe.half_sizes * random.uniform(0.95, 1.03, 3)
    points[:, ::2] *= 1 - recipe.taper * points[:, 1:2] / recipe.half_sizes[1]
    turn = trimesh.transformations.euler_matrix(*random.uniform(-0.4, 0.4, 3))
    return Trimesh(points @ turn[:3, :3].T, ball.faces, process=False)


def _inner(recipe: Recipe, seed: int, number: int, random: np.random.Generator) -> Trimesh:
    if recipe.holds == "glass":
        return shell_of(Recipe((0.34, 0.2, 0.14), (4, 4), INNER_GLASS, taper=0.2), random)
    mesh = generate_object(seed, number)
    mesh.apply_translation(-mesh.bounds.mean(0))
    mesh.apply_scale(0.38 / np.linalg.norm(mesh.vertices, axis=1).max())
    return mesh


def cameras_round(count: int, size: int, random: np.random.Generator) -> list[Camera]:
    """Spread evenly, from 60 degrees below to 60 above."""
    lens, heights = intrinsics(FOCAL * size, FOCAL * size, size / 2, size / 2), np.linspace(-0.87, 0.87, count)
    eyes = [
        orbit(137.508 * k, np.degrees(np.arcsin(height)), DISTANCE * random.uniform(0.95, 1.05))
        for k, height in enumerate(heights)
    ]
    return [Camera(look_at(eye), lens, size, size) for eye in eyes]


def render_scene(kind: Kind, settings: Rendering, threads: int, capture: Path, truth: Path) -> None:
    recipe, random, number = RECIPES[kind], rng("transparent", kind, settings.seed), [*RECIPES].index(kind)
    write_mesh(truth / "outer.glb", shell := shell_of(recipe, random))
    layers = {"outer": (shell, WALL_INDEX if recipe.wall else recipe.index)}
    layers |= {"filling": (inner_face(shell, recipe.wall), recipe.index)} if recipe.wall else {}
    parts = glass(layers)
    if recipe.holds != "nothing":
        inner = _inner(recipe, settings.seed, number, random)
        inner.apply_translation(OFF_CENTRE * trimesh.unitize(random.normal(size=3)))
        write_mesh(truth / "inner.glb", inner)
        parts = (
            parts | {"inner": Part(inner)}
            if recipe.holds == "opaque"
            else glass(layers | {"inner": (inner, INNER_GLASS)})
        )
    write_record(truth / "material.json", "glass", {"index": recipe.index, "thickness": recipe.wall})
    cameras = cameras_round(settings.views, settings.resolution, random)
    pictures = photograph(parts, 10 * settings.seed + number, cameras, settings.samples, threads)
    views = [View(f"view_{k:03d}", *each) for k, each in enumerate(zip(cameras, pictures, strict=True))]
    no_points = np.column_stack([np.vstack([np.eye(3), -np.eye(3)]), np.zeros((6, 3))])  # the format wants some
    Scene([view for k, view in enumerate(views) if k % 9 != 4], views[4::9], no_points).write(capture)
