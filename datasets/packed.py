"""The views of a split in one array, so that training opens one file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from viewbench.core.files import read_record, write_record
from viewbench.core.images import Array
from viewbench.core.progress import progress
from viewbench.datasets.sixview import DOMAINS, NORMALS, SixViews
from viewbench.geometry.cameras import AZIMUTHS, VIEWS

MIRRORED_VIEWS = [list(AZIMUTHS.values()).index(-azimuth % 360) for azimuth in AZIMUTHS.values()]


@dataclass(frozen=True, eq=False)
class PackedViews:
    ids: list[str]
    pixels: Array  # object x domain x view x size x size x RGBA, mapped from disk

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(read_record(folder / "index.json", "packed-views")["ids"], np.load(folder / "pixels.npy", "r"))


def pack_views(sources: Mapping[str, Path], size: int, out: Path) -> None:
    write_record(out / "index.json", "packed-views", {"ids": list(sources)})
    shape = (len(sources), len(DOMAINS), len(VIEWS), size, size, 4)
    pixels = np.lib.format.open_memmap(out / "pixels.npy", "w+", np.uint8, shape)
    for index, folder in enumerate(progress(sources.values(), "packing")):
        pixels[index] = SixViews.read(folder).resized(size).pixels
    pixels.flush()


def mirror(pixels: Array) -> Array:
    """The views of the object's mirror image in x. Under even light this is exact."""
    mirrored: Array = pixels[:, MIRRORED_VIEWS, :, ::-1].copy()
    mirrored[NORMALS, ..., 0] = 255 - mirrored[NORMALS, ..., 0]
    return mirrored
