"""A capture as a format describes it, before any photo is decoded."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from viewbench.core.images import Array
from viewbench.geometry.cameras import Camera


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    camera: Camera  # at any size with the photo's proportions
    distortion: tuple[float, ...] = ()  # OpenCV's k1, k2, p1, p2, k3
    held_out: bool | None = None  # None where the format has no split of its own


@dataclass(frozen=True, eq=False)
class Capture:
    frames: list[Frame]
    points: Array = field(default_factory=lambda: np.zeros((0, 6)))  # xyz, then RGB in [0, 1]
    depth_range: tuple[float, float] | None = None
