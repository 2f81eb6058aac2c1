"""The objects of a benchmark: where they come from, and which split each belongs to."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import digest, file_digest, list_items, read_record, write_record
from viewbench.core.seeds import unit_hash
from viewbench.core.settings import Fraction, Settings
from viewbench.datasets.objaverse import ObjaverseSettings
from viewbench.datasets.references import referenced_files
from viewbench.datasets.renderings import Rendering, Split
from viewbench.geometry.cameras import Axis

OBJECT_SUFFIXES = frozenset({".glb", ".gltf", ".obj", ".fbx", ".ply", ".stl"})


class ObjectSettings(Settings):
    folder: str | None = Field(None, min_length=1)
    objaverse: ObjaverseSettings = ObjaverseSettings()
    renders: str | None = Field(None, min_length=1)
    count: PositiveInt = 800
    seed: NonNegativeInt = 0
    up: Axis = "y"
    test_folder: str | None = Field(None, min_length=1)
    test_up: Axis = "y"
    test_share: Fraction = 0.04
    validation_share: Fraction = 0.04
    split_by: Literal["id", "name", "folder"] = "id"
    duplicate_distance: float = Field(0.002, ge=0, le=0.01)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.test_share + self.validation_share >= 1:
            raise ValueError("test_share and validation_share leave nothing to train on")
        if bool(self.folder) + bool(self.renders) + self.objaverse.used > 1:
            raise ValueError("give only one of folder, objaverse and renders")
        return self

    def position(self, item: str) -> float:
        """In [0, 1). Only the id decides, so adding or removing objects moves no other object."""
        folder, _, name = item.rpartition("/")
        family = {"id": item, "name": re.split(r"[\W_]", name.casefold())[0] or name, "folder": folder or item}
        return unit_hash("split", family[self.split_by])

    def split_of(self, item: str) -> Split:
        position = self.position(item)
        if position < self.test_share:
            return "train" if self.test_folder else "test"
        return "validation" if position < self.test_share + self.validation_share else "train"


@dataclass(frozen=True)
class ObjectEntry:
    id: str
    path: str  # of an Objaverse object, in the cache
    sha256: str
    size: int  # in bytes
    split: Split
    up: Axis = "y"
    licence: str | None = None  # Objaverse objects alone have these
    author: str | None = None

    def file(self, objaverse: Path) -> Path:
        return objaverse / self.path if self.licence else Path(self.path)


@dataclass(frozen=True)
class Manifest:
    dataset: str
    objects: list[ObjectEntry]  # to be rendered
    renderings: list[Rendering]  # that exist already
    rejects: dict[str, str] = field(default_factory=dict)  # of those, with the reasons

    def write(self, path: Path) -> None:
        write_record(path, "objects", asdict(self))

    @classmethod
    def read(cls, path: Path) -> Self:
        record = read_record(path, "objects")
        entries, renderings = (
            [ObjectEntry(**e) for e in record["objects"]],
            [Rendering(**r) for r in record["renderings"]],
        )
        return cls(record["dataset"], entries, renderings, record["rejects"])


def find_objects(path: Path, of_file: Callable[[Path], str] = file_digest) -> dict[str, tuple[Path, str]]:
    """Each mesh file by id, with a hash of it and of the files that it refers to."""
    found = {}
    for item, file in list_items(path, OBJECT_SUFFIXES).items():
        if not file.is_file() or file.suffix.lower() not in OBJECT_SUFFIXES:
            raise ViewbenchError(f"{file}: not a mesh file; the formats are {', '.join(sorted(OBJECT_SUFFIXES))}")
        found[item] = file, digest([of_file(each) for each in (file, *referenced_files(file))])
    return found


def check_splits(dataset: str, splits: list[Split], stage: str) -> None:
    for split in ("train", "test"):
        if split not in splits:
            raise ViewbenchError(
                f"{dataset}: {stage}, none of its objects is in the {split} split; "
                "add objects, or change objects.test_share"
            )
