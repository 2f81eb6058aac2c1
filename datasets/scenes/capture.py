"""A capture as a format describes it, before any photo is decoded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from viewbench.core.images import Array
from viewbench.core.progress import say
from viewbench.geometry.cameras import Camera

PHOTO_FOLDERS = ("images", "images_2", "images_4", "images_8")
SOURCE_FOLDERS = (*PHOTO_FOLDERS, "input")  # where photos lie before and after COLMAP
Split = Literal["train", "test", "unused"]


@dataclass(frozen=True)
class Lens:
    """One of COLMAP's camera models, and its terms after the focal lengths and the principal point."""

    model: str
    terms: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    camera: Camera  # at any size with the photo's proportions
    lens: Lens | None = None  # None for a pinhole
    split: Split | None = None  # None where the format has no split of its own
    upright: bool = False  # the pose is of the photo as its EXIF orientation turns it


@dataclass(frozen=True, eq=False)
class Capture:
    frames: list[Frame]
    points: Array = field(default_factory=lambda: np.zeros((0, 6)))  # xyz, then RGB in [0, 1]
    depth_range: tuple[float, float] | None = None


def leave_out(place: Path, names: Sequence[str], total: int, reason: str) -> None:
    if names:
        say(f"{place}: {len(names)} of {total} {reason}, and are left out: {', '.join(names)}")
