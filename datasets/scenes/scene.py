"""A scene ready to train on: undistorted photos with pinhole cameras, split into training and test views."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from viewbench.core.images import Array, composite, resize, write_image
from viewbench.datasets.scenes.capture import Capture, Frame, Split
from viewbench.datasets.scenes.transforms import write_transforms
from viewbench.geometry.cameras import Camera

SIDES: tuple[Split, Split] = ("train", "test")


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
        return float(any(view.colours.shape[-1] == 4 for view in self.train))

    @property
    def centre(self) -> Array:
        """The training cameras' mean position."""
        mean: Array = np.mean([view.camera.position for view in self.train], 0)
        return mean

    @property
    def extent(self) -> float:
        positions = np.array([view.camera.position for view in self.train])
        return 1.1 * float(np.linalg.norm(positions - self.centre, axis=1).max())

    def write(self, folder: Path) -> None:
        """Write it in nerfstudio's format, with its split. `read_scene` gives the same scene back."""
        frames = []
        for split, views in zip(SIDES, (self.train, self.test), strict=True):
            for view in views:
                frames.append(Frame(folder / f"images/{split}/{view.name}.png", view.camera, split=split))
                write_image(frames[-1].path, view.colours)
        write_transforms(Capture(frames, self.points), folder)


def write_pictures(views: list[View], folder: Path) -> None:
    for view in views:
        write_image(folder / f"{view.name}.png", view.picture)
