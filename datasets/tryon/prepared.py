"""Pairs after preprocessing, on disk: arrays for training, and pictures for all that is scored or shown."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from viewbench.core.files import atomic, read_record, write_record
from viewbench.core.images import Array, read_rgba, resize, write_image
from viewbench.datasets.tryon.keypoints import pose_difference
from viewbench.datasets.tryon.preprocessing import Pair, PairFiles, only

INDEX = "pairs.json"


def pack_pairs(pairs: Sequence[PairFiles], size: int, full_size: int, out: Path) -> None:
    """A part of `Rows`. `worn` is the truth's garment alone, and `full` is the truth at the last stage's size."""
    small = [(name, np.uint8, (size, size, 3)) for name in ("truth", "worn", "agnostic", "garment")]
    rows = np.zeros(
        len(pairs), [*small, ("full", np.uint8, (full_size, full_size, 3)), ("poses", np.float32, (2, 18, 3))]
    )
    for row, files in zip(rows, pairs, strict=True):
        pictures = (pair := files.read(full_size)).pictures
        pictures["worn"] = only(pictures["truth"], pictures["truth_mask"] > 127)
        for name, *_ in small:
            row[name] = resize(pictures[name], size, size)
        row["full"], row["poses"] = pictures["truth"], pair.poses
    with atomic(out) as scratch, scratch.open("wb") as file:
        np.save(file, rows)


@dataclass(frozen=True)
class Listed:
    id: str
    person: str
    garment: str
    has_truth: bool
    difference: float | None  # of the two poses
    poses: list[list[list[float]]]


def write_pairs(pairs: Sequence[PairFiles], size: int, out: Path, index: Path) -> None:
    """Each picture goes to `out/<name>/<id>.png`."""
    listed = []
    for files in pairs:
        for name, picture in (pair := files.read(size)).pictures.items():
            write_image(out / name / f"{files.id}.png", picture)
        names = files.id, files.person.picture.stem, files.garment.picture.stem
        listed.append(Listed(*names, files.truth is not None, pose_difference(*pair.poses), pair.poses.tolist()))
    write_index(index, listed)


def write_index(path: Path, listed: Sequence[Listed]) -> None:
    write_record(path, "tryon-pairs", {"pairs": [asdict(each) for each in listed]})


def read_index(path: Path) -> list[Listed]:
    return [Listed(**fields) for fields in read_record(path, "tryon-pairs")["pairs"]]


class PairFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.listed = folder, read_index(folder / INDEX)

    def file(self, name: str, item: Listed) -> Path:
        return self.folder / name / f"{item.id}.png"

    def picture(self, name: str, item: Listed) -> Array:
        return read_rgba(self.file(name, item))[..., 0 if name.endswith("_mask") else slice(3)]

    def pair(self, item: Listed) -> Pair:
        names = [
            name + end
            for name in ("person", "agnostic", "garment", *["truth"] * item.has_truth)
            for end in ("", "_mask")
        ]
        return Pair({name: self.picture(name, item) for name in names}, np.array(item.poses, np.float32))
