"""The default posed scene: generated objects on a tiled floor, photographed from an arc."""

import tempfile
from pathlib import Path

import numpy as np
import trimesh
from pydantic import Field, NonNegativeInt, PositiveInt

from viewbench.core.images import to_floats
from viewbench.core.seeds import rng
from viewbench.core.settings import Settings
from viewbench.datasets.blender.client import shoot
from viewbench.datasets.generated import generate_object
from viewbench.datasets.scenes.scene import Scene, View
from viewbench.geometry.cameras import Camera, intrinsics, look_at, orbit
from viewbench.geometry.meshes import coloured

OBJECTS, TILES, POINTS_PER_VIEW = 7, 12, 150


class TabletopSettings(Settings):
    views: int = Field(32, ge=3)
    width: int = Field(192, ge=16)
    height: int = Field(144, ge=16)
    samples: PositiveInt = 64
    seed: NonNegativeInt = 0


def _arrange(seed: int) -> trimesh.Scene:
    random, meshes = rng("tabletop", seed), []
    for index in range(OBJECTS):
        mesh = generate_object(seed, index)
        mesh.apply_scale(random.uniform(1.1, 1.4) / np.linalg.norm(mesh.extents))
        (x, _, z), floor = mesh.bounds.mean(0), mesh.bounds[0, 1]
        meshes.append(mesh.apply_translation(orbit(60 * index, 0, 1.05 * (index > 0)) - (x, floor, z)))
    corners = np.array([(0, 0, 0), (0, 0, 1), (1, 0, 1), (1, 0, 0)])
    cells = np.array([(x, 0, z) for x in range(TILES) for z in range(TILES)]) - (TILES / 2, 0, TILES / 2)
    faces = (4 * np.arange(len(cells))[:, None, None] + [(0, 1, 2), (0, 2, 3)]).reshape(-1, 3)
    shades = random.uniform(0.45, 0.8, (len(cells), 1)) + random.uniform(-0.06, 0.06, (len(cells), 3))
    floor_mesh = coloured(0.32 * (cells[:, None] + corners).reshape(-1, 3), faces, shades.repeat(4, 0))
    return trimesh.Scene([*meshes, floor_mesh])


def render_tabletop(out: Path, settings: TabletopSettings, holdout: int, threads: int) -> None:
    random, width, height = rng("tabletop cameras", settings.seed), settings.width, settings.height
    lens = intrinsics(1.1 * width, 1.1 * width, width / 2, height / 2)
    eyes = [orbit(a, random.uniform(18, 42), random.uniform(3.6, 4.2)) for a in np.linspace(-75, 75, settings.views)]
    cameras = [Camera(look_at(eye, (0, 0.2, 0)), lens, width, height) for eye in eyes]
    with tempfile.TemporaryDirectory() as folder:
        _arrange(settings.seed).export(file := Path(folder, "tabletop.glb"))
        shots = shoot(file, cameras, settings.samples, threads, normalise=False)
    train, test, points = [], [], []
    for index, (camera, rgba, depth) in enumerate(zip(cameras, shots.colours, shots.depths, strict=True)):
        view = View(f"view_{index:03d}", camera, rgba)
        if index % holdout == 0:
            test.append(view)
            continue
        train.append(view)
        # In place of structure from motion: a few surface points from each training view, with 1% depth noise.
        y, x = random.choice(np.argwhere(depth > 0), POINTS_PER_VIEW).T
        positions = camera.unproject(np.column_stack([x, y]) + 0.5, depth[y, x] * random.normal(1, 0.01, len(x)))
        points.append(np.column_stack([positions, to_floats(rgba[y, x, :3])]))
    Scene(train, test, np.concatenate(points)).write(out)
