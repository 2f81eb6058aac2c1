"""Small pictures of predictions, errors, uncertainty and meshes, for the report and MLflow."""

import hashlib
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image
from trimesh import Trimesh

from viewbench.core.images import Array, tile, to_bytes
from viewbench.geometry.cameras import six_view_rig
from viewbench.geometry.raycast import first_hits

MAX_HEIGHT = 192
FULL_ERROR = 0.25


def save(folder: Path, panels: dict[str, Array], height: int = MAX_HEIGHT) -> dict[str, str]:
    """Write float pictures under the hashes of their pixels, and return the file names."""
    names = {}
    folder.mkdir(exist_ok=True)
    for caption, pixels in panels.items():
        image = Image.fromarray(to_bytes(pixels))
        image.thumbnail((8 * height, height))
        names[caption] = f"{hashlib.sha256(image.tobytes()).hexdigest()[:16]}.jpg"
        image.save(folder / names[caption], quality=85)
    return names


def _heat(shares: Array) -> Array:
    colours: Array = colormaps["magma"](np.clip(shares, 0, 1))[..., :3]
    return colours


def error_map(picture: Array, truth: Array) -> Array:
    return _heat(np.abs(picture - truth).mean(-1) / FULL_ERROR)


def uncertainty_map(values: Array) -> Array:
    """Maps come in any unit, so each spans the colours up to its own 99th percentile."""
    low, high = np.percentile(values.astype(float), [0, 99])
    return _heat((values - low) / (high - low or 1))


def mesh_strip(mesh: Trimesh, size: int = 64) -> Array:
    """The six views in a row, as grey clay."""
    hit, _, normals = first_hits(mesh, six_view_rig(2 * size))
    pictures = np.ones((*hit.shape, 3))
    pictures[hit] = 0.52 + normals @ [[0.15], [0.26], [0.15]]
    return tile([list(pictures.reshape(-1, size, 2, size, 2, 3).mean((2, 4)))])
