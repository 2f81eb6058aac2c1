"""Wonder3D's crop, which makes an object fill a set share of the picture, and the way back to the rig's cameras."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array
from viewbench.datasets.sixview import NORMALS, SixViews
from viewbench.geometry.cameras import AZIMUTHS


def _box(alpha: Array) -> Array:
    """(left, top), (right, bottom) of what is covered, in picture widths from the middle."""
    rows, columns = np.nonzero(alpha)
    if not len(rows):
        raise ViewbenchError("the picture is empty: no pixel is opaque")
    box: Array = np.array([(columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1)]) / len(alpha) - 0.5
    return box


def _window(rgba: Array, x: float, y: float, span: float, size: int) -> Array:
    """Resample a square, which may reach past the picture. Its centre and span are in picture widths."""
    width = len(rgba)
    margin = math.ceil(width * max(0, max(abs(x), abs(y)) + (span - 1) / 2)) + 1
    left, top = (margin + width * (0.5 + centre - span / 2) for centre in (x, y))
    padded = Image.fromarray(np.pad(rgba, ((margin, margin), (margin, margin), (0, 0))))
    box = left, top, left + width * span, top + width * span
    return np.array(padded.resize((size, size), Image.Resampling.BICUBIC, box))


@dataclass(frozen=True)
class Framing:
    """Moves the object in the front camera's plane, and enlarges it. Under orthographic cameras this is exact."""

    zoom: float = 1.0
    x: float = 0.0  # the point of the front view that comes to the middle, in picture widths from it
    y: float = 0.0

    @classmethod
    def of_input(cls, rgba: Array, fill: float | None) -> Self:
        """Centres a picture's object, and makes its longer side `fill` of the width. None changes nothing."""
        if fill is None:
            return cls()
        low, high = _box(rgba[..., 3])
        return cls(fill / (high - low).max(), *(low + high) / 2)

    @classmethod
    def of_views(cls, views: SixViews, fill: float | None) -> Self:
        """For training: all six views fit in the middle `fill` of the picture."""
        return cls() if fill is None else cls(fill / 2 / np.abs(_box(views.pixels[NORMALS, ..., 3].max(0))).max())

    @property
    def inverse(self) -> "Framing":
        return Framing(1 / self.zoom, -self.x * self.zoom, -self.y * self.zoom)

    def picture(self, rgba: Array, size: int, azimuth: float = 0) -> Array:
        if self == Framing() and size == len(rgba):
            return rgba
        return _window(rgba, self.x * math.cos(math.radians(azimuth)), self.y, 1 / self.zoom, size)

    def apply(self, views: SixViews, size: int) -> SixViews:
        azimuths = AZIMUTHS.values()
        pixels = [[self.picture(p, size, a) for p, a in zip(domain, azimuths, strict=True)] for domain in views.pixels]
        return SixViews(np.array(pixels), views.camera)
