"""Render one object to a six-view folder."""

from pathlib import Path

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.spatial.transform import Rotation

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder
from viewbench.core.images import Array, to_bytes, write_image
from viewbench.core.seeds import rng
from viewbench.core.settings import Settings
from viewbench.datasets.sixview import DEPTH_UNIT, SixViews, view_path
from viewbench.geometry.cameras import VIEWS, six_view_rig
from viewbench.geometry.meshes import write_mesh


class RenderSettings(Settings):
    resolution: int = Field(256, ge=8, le=4096)
    samples: PositiveInt = 16
    random_rotation: bool = False
    seed: NonNegativeInt = 0


def rig_rotation(seed: int, item: str) -> Array:
    """How the object turns, as the front camera sees it, when the rig takes a random yaw and pitch."""
    random = rng("rig", seed, item)
    yaw, pitch = random.uniform(-60, 60), random.uniform(-15, 30)
    matrix: Array = Rotation.from_euler("yx", [-yaw, pitch], degrees=True).as_matrix()
    return matrix


def render_object(item: str, path: Path, out: Path, settings: RenderSettings, threads: int = 1) -> None:
    """This loads Blender, which takes over the process's standard output: run it in a worker."""
    from viewbench.datasets.blender.worker import shoot

    rotation = rig_rotation(settings.seed, item) if settings.random_rotation else None
    shots = shoot(path, six_view_rig(settings.resolution), settings.samples, threads, rotation)
    alpha = shots.colours[..., 3:]
    if not alpha.any():
        raise ViewbenchError(f"{path}: is invisible from every side")
    normals = np.concatenate([to_bytes((shots.normals + 1) / 2), alpha], -1)
    with atomic_folder(out) as folder:
        SixViews(np.stack([normals, shots.colours]) * (alpha > 0)).write(folder)
        for view, depth in zip(VIEWS, shots.depths, strict=True):
            write_image(view_path(folder, "depth", view), np.rint(depth / DEPTH_UNIT).astype(np.uint16))
        write_mesh(folder / "mesh.glb", shots.surface)
