"""Textured surroundings: a round room whose walls glow with overlapping patches, and some lamps."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image, ImageDraw
from scipy.ndimage import zoom
from trimesh import Trimesh
from trimesh.visual.material import PBRMaterial

from viewbench.core.images import Array, to_bytes
from viewbench.core.seeds import rng
from viewbench.datasets.blender.client import shoot
from viewbench.datasets.transparent.gltf import Part, write_parts
from viewbench.geometry.cameras import Camera

RADIUS, LAMPS, LAMP_STRENGTH, PATCHES = 4.5, 14, 8.0, 2500
WIDTH = 1024  # of the walls' picture


def wall_picture(seed: int) -> Array:
    """Latitude x longitude x RGB. As in a photo, large features are the strongest."""
    random, patches = rng("room", seed), Image.new("RGB", (WIDTH, WIDTH // 2), (128, 128, 128))
    draw = ImageDraw.Draw(patches)
    for size in np.sort(4 + 50 * random.random(PATCHES) ** 6)[::-1]:
        corner = random.random(2) * patches.size - size
        shape = draw.ellipse if random.random() < 0.5 else draw.rectangle
        colour = to_bytes(random.random() + random.normal(0, 0.2, 3))
        shape([*corner, *corner + 2 * size * random.uniform(0.5, 1, 2)], tuple(colour))
    coarse = random.uniform(0.05, 0.95, (4, 8, 3))
    wash = zoom(coarse, (WIDTH / 8, WIDTH / 8, 1), order=1, mode="grid-wrap", grid_mode=True)
    return to_bytes(0.55 * wash + 0.45 * np.asarray(patches) / 255)


def _glowing(mesh: Trimesh, name: str, strength: float, uv: Array | None = None, picture: Array | None = None) -> Part:
    texture = None if picture is None else Image.fromarray(picture)
    material = PBRMaterial(name, (1.0, 1.0, 1.0), texture, baseColorFactor=(0, 0, 0, 255), metallicFactor=0.0)
    mesh.visual = trimesh.visual.TextureVisuals(uv, material)
    strengths = {"KHR_materials_emissive_strength": {"emissiveStrength": strength}}
    return Part(mesh, strengths | {"KHR_materials_specular": {"specularFactor": 0.0}})


def room(seed: int) -> dict[str, Part]:
    u, v = np.meshgrid(np.linspace(0, 1, 49), np.linspace(0.001, 0.999, 25))
    ring, cells = np.sin(np.pi * v), np.arange(u.size).reshape(u.shape)[:-1, :-1].reshape(-1, 1, 1)
    vertices = np.stack([ring * np.sin(2 * np.pi * u), -np.cos(np.pi * v), ring * np.cos(2 * np.pi * u)], -1)
    faces = (cells + np.array([(0, 49, 1), (1, 49, 50)])).reshape(-1, 3)
    walls = Trimesh(RADIUS * vertices.reshape(-1, 3), faces, process=False)
    places = trimesh.unitize(rng("lamps", seed).normal(size=(LAMPS, 3))) * RADIUS
    lamps = [trimesh.creation.icosphere(1, 0.3).apply_translation(place) for place in places]
    return {
        "walls": _glowing(walls, "walls", 1.0, np.stack([u, v], -1).reshape(-1, 2), wall_picture(seed)),
        "lamps": _glowing(trimesh.util.concatenate(lamps), "lamps", LAMP_STRENGTH),  # type: ignore[arg-type]
    }


def photograph(parts: Mapping[str, Part], seed: int, cameras: list[Camera], samples: int, threads: int) -> Array:
    """RGBA bytes of the parts, which lie in the unit sphere, in the room of that seed."""
    with tempfile.TemporaryDirectory() as folder:
        write_parts(file := Path(folder, "scene.glb"), {**parts, **room(seed)})
        return shoot(file, cameras, samples, threads, normalise=False).colours
