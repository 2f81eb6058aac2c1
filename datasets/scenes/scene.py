"""A scene ready to train on: undistorted photos with pinhole cameras, split into training and test views."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from trimesh import PointCloud

from viewbench.core.files import write_record
from viewbench.core.images import Array, composite, resize, to_bytes, write_image
from viewbench.geometry.cameras import FLIP_YZ, Camera


@dataclass(frozen=True, eq=False)
class View:
    name: str
    camera: Camera
    rgba: Array

    @property
    def picture(self) -> Array:
        """Float RGB, over white."""
        return composite(self.rgba)

    @cached_property
    def colours(self) -> Array:
        """The bytes, without their alpha if the photo is opaque."""
        return self.rgba if self.rgba[..., 3].min() < 255 else self.rgba[..., :3].copy()

    def resized(self, width: int, height: int) -> "View":
        return View(self.name, self.camera.resized(width, height), resize(self.rgba, width, height))


@dataclass(frozen=True, eq=False)
class Scene:
    train: list[View]
    test: list[View]
    points: Array  # xyz, then RGB in [0, 1]

    @property
    def background(self) -> float:
        """Cut-outs are compared over white, so they are rendered over white."""
        return float(any(view.rgba[..., 3].min() < 255 for view in self.train))

    @property
    def extent(self) -> float:
        positions = np.array([view.camera.position for view in self.train])
        return 1.1 * float(np.linalg.norm(positions - positions.mean(0), axis=1).max())

    def write(self, folder: Path) -> None:
        """Write it in nerfstudio's format, with its split. `read_scene` gives the same scene back."""
        frames, names = [], {}
        for split, views in (("train", self.train), ("test", self.test)):
            names[f"{split}_filenames"] = files = [f"images/{split}/{view.name}.png" for view in views]
            for file, view in zip(files, views, strict=True):
                write_image(folder / file, view.rgba if self.background else view.rgba[..., :3])
                (fx, _, cx), (_, fy, cy), _ = view.camera.intrinsics.tolist()
                lens = {"fl_x": fx, "fl_y": fy, "cx": cx, "cy": cy, "w": view.camera.width, "h": view.camera.height}
                pose = view.camera.camera_to_world @ FLIP_YZ
                frames.append({"file_path": file, **lens, "transform_matrix": pose.tolist()})
        PointCloud(self.points[:, :3], to_bytes(self.points[:, 3:])).export(folder / "points.ply")
        fields = {"camera_model": "OPENCV", "ply_file_path": "points.ply", **names, "frames": frames}
        write_record(folder / "transforms.json", "scene", fields)


def write_pictures(views: list[View], folder: Path) -> None:
    for view in views:
        write_image(folder / f"{view.name}.png", view.picture)
