"""Render one object to a six-view folder."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator
from scipy.spatial.transform import Rotation
from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder
from viewbench.core.images import Array, to_bytes, write_image
from viewbench.core.seeds import rng
from viewbench.core.settings import Fraction, Settings
from viewbench.datasets.blender.client import shoot
from viewbench.datasets.sixview import DEPTH_UNIT, SixViews, view_path
from viewbench.geometry.cameras import VIEWS, CameraType, six_view_rig
from viewbench.geometry.meshes import write_mesh


class Quality(Settings):
    """With the object, its rotation and the camera type, these decide the pictures."""

    resolution: int = Field(256, ge=8, le=4096)
    samples: PositiveInt = 16
    device: Literal["cpu", "gpu"] = "cpu"


class Limits(Settings):
    megabytes: PositiveFloat = 500
    seconds: PositiveFloat = 600
    share: Fraction = 0.05

    def refusal(self, item: str, size: int) -> str | None:
        """`size` is in bytes."""
        over = size > 1e6 * self.megabytes
        return f"{item}: takes {size / 1e6:.3g} MB, over the limit of {self.megabytes:g}" if over else None


class RenderSettings(Quality):
    cameras: tuple[CameraType, ...] = Field(("orthographic",), min_length=1)
    turns: PositiveInt = 1
    random_rotation: bool = False
    seed: NonNegativeInt = 0
    rejects: Limits = Limits()

    @field_validator("cameras")
    @classmethod
    def _each_once(cls, cameras: tuple[CameraType, ...]) -> tuple[CameraType, ...]:
        return tuple(dict.fromkeys(cameras))

    @property
    def quality(self) -> Quality:
        return Quality(**self.model_dump(include=set(Quality.model_fields)))

    def rotation(self, item: str, turn: int = 0) -> Array:
        """How the object turns, as the front camera sees it, when the rig takes a yaw and a pitch."""
        yaw, pitch = 360 * turn / self.turns, 0.0
        if self.random_rotation:
            random = rng("rig", self.seed, item, turn)
            yaw, pitch = yaw + random.uniform(-60, 60), random.uniform(-15, 30)
        matrix: Array = Rotation.from_euler("yx", [-yaw, pitch], degrees=True).as_matrix()
        return matrix


def render_object(
    path: Path, out: Path, quality: Quality, camera: CameraType, rotation: Array, threads: int = 1
) -> None:
    rig = six_view_rig(quality.resolution, camera)
    shots = shoot(path, rig, quality.samples, threads, rotation, gpu=quality.device == "gpu")
    alpha = shots.colours[..., 3:]
    if not alpha.any():
        raise ViewbenchError(f"{path}: is invisible from every side")
    normals = np.concatenate([to_bytes((shots.normals + 1) / 2), alpha], -1)
    with atomic_folder(out) as folder:
        SixViews(np.stack([normals, shots.colours]) * (alpha > 0), camera).write(folder)
        for view, depth in zip(VIEWS, shots.depths, strict=True):
            write_image(view_path(folder, "depth", view), np.rint(depth / DEPTH_UNIT).astype(np.uint16))
        write_mesh(folder / "mesh.glb", Trimesh(shots.vertices, shots.faces, process=False))
