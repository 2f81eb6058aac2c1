"""The training views in a few large arrays, so that training opens few files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import atomic, read_record, write_record
from viewbench.core.images import Array
from viewbench.datasets.framing import Framing
from viewbench.datasets.renderings import INDEX, Rendering
from viewbench.datasets.sixview import COLOUR, DOMAINS, NORMALS, SixViews
from viewbench.geometry.cameras import AZIMUTHS, VIEWS, CameraType

MIRRORED_VIEWS = [list(AZIMUTHS.values()).index(-azimuth % 360) for azimuth in AZIMUTHS.values()]
PART_ROWS = 256


def part_name(part: int) -> str:
    return f"{part:05d}.npy"


def parts_of(rows: int) -> list[range]:
    return [range(first, min(first + PART_ROWS, rows)) for first in range(0, rows, PART_ROWS)]


@dataclass(frozen=True)
class Rows:
    """Records on disk, `PART_ROWS` to a file. A file stays open only while one of its rows is held."""

    folder: Path

    def __getitem__(self, row: int) -> Any:
        part, index = divmod(int(row), PART_ROWS)
        with reading(file := self.folder / part_name(part), "packed data"):
            return np.load(file, "r")[index]  # mapped, so that only what is used is read


@dataclass(frozen=True, eq=False)
class PackedViews:
    ids: Sequence[str]  # for each row; an object has a row for each camera type and turn
    cameras: Sequence[CameraType]
    rows: Any  # by row: "pixels", domain x view x size x size x RGBA, and the "zoom" that they were given

    @classmethod
    def read(cls, folder: Path) -> Self:
        record = read_record(folder / INDEX, "packed-views")
        return cls(record["ids"], record["cameras"], Rows(folder))

    def views(self, row: int) -> SixViews:
        """At the rig's own scale."""
        record = self.rows[row]
        views = SixViews(record["pixels"], self.cameras[row])
        return Framing(1 / float(record["zoom"])).apply(views, views.size)

    def front(self, row: int) -> Array:
        record = self.rows[row]
        picture = record["pixels"][COLOUR, 0]
        return Framing(1 / float(record["zoom"])).picture(picture, len(picture))


def pack_part(renderings: Sequence[Rendering], size: int, fill: float | None, out: Path) -> None:
    part = np.zeros(len(renderings), [("pixels", np.uint8, (len(DOMAINS), len(VIEWS), size, size, 4)), ("zoom", float)])
    for row, rendering in enumerate(renderings):
        views = rendering.views()
        if views.size < size:
            raise ViewbenchError(f"{rendering.id}: is rendered at {views.size} px, below the model's {size}")
        framing = Framing.of_views(views, fill)
        part[row] = framing.apply(views, size).pixels, framing.zoom
    with atomic(out) as scratch:
        np.save(scratch, part)


def write_pack_index(folder: Path, renderings: Sequence[Rendering], content: str) -> None:
    """`content` is a hash of the parts, so that a reader of the index need not hash them again."""
    fields = {"ids": [each.id for each in renderings], "cameras": [each.camera for each in renderings]}
    write_record(folder / INDEX, "packed-views", {"content": content, **fields})


def mirror(pixels: Array) -> Array:
    """The views of the object's mirror image in x. Under even light this is exact."""
    mirrored: Array = pixels[:, MIRRORED_VIEWS, :, ::-1].copy()
    mirrored[NORMALS, ..., 0] = 255 - mirrored[NORMALS, ..., 0]
    return mirrored
