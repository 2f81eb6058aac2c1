"""Images as signals. A point is (row, column)."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from viewbench.core.images import Array, composite, read_rgba, to_bytes
from viewbench.core.seeds import rng
from viewbench.datasets.signals.samples import as_values, grid_of

LIGHT = np.array([0.25, 0.45, 0.3])


def read_picture(path: Path, size: int | None = None) -> Array:
    """RGB bytes, over white. With a size, the middle square."""
    picture = to_bytes(composite(read_rgba(path, upright=True)))
    return picture if size is None else np.array(ImageOps.fit(Image.fromarray(picture), (size, size)))


def generate_picture(index: int, size: int) -> Array:
    """A generated object, lit, before a wall whose colour changes with the height."""
    from viewbench.datasets.generated import generate_object
    from viewbench.geometry.cameras import Camera, intrinsics, look_at, orbit
    from viewbench.rendering.meshes.painting import paint

    random, mesh = rng("picture", index), generate_object(0, index)
    mesh.apply_translation(-mesh.bounds.mean(0)).apply_scale(1 / mesh.extents.max())
    lens = intrinsics(0.85 * size, 0.85 * size, size / 2, size / 2)
    normals, colours = next(paint(mesh, [Camera(look_at(orbit(0, 15, 2)), lens, size, size, True)]))
    cover = np.clip(np.linalg.norm(1 - normals, axis=-1, keepdims=True) / 0.4, 0, 1)
    lit = colours * (1 - cover * (0.35 - 0.5 * (2 * normals - 1) @ LIGHT[:, None]))
    wall = random.uniform(0.6, 1, 3) - np.linspace(0, 1, size)[:, None, None] * random.uniform(0, 0.35, 3)
    return to_bytes(lit * (cover + (1 - cover) * wall))


def sample_picture(picture: Array, random: np.random.Generator) -> dict[str, Array]:
    """The arrays of `SignalSet`. The half is the left one."""
    points, values = grid_of(*picture.shape[:2]), as_values(picture).reshape(-1, 3)
    pixels = np.hstack([points, values])[random.permutation(len(points))]
    return {"grid": picture, "whole": pixels, "sparse": pixels, "half": pixels[pixels[:, 1] < 0]}
