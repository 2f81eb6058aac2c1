"""The objects of a benchmark: where they come from, and which split each belongs to."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import digest, file_digest, list_items, read_record, write_record
from viewbench.core.seeds import unit_hash
from viewbench.core.settings import Fraction, Settings, Share
from viewbench.datasets.references import referenced_files

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
OBJECT_SUFFIXES = frozenset({".glb", ".gltf", ".obj", ".fbx", ".ply", ".stl"})


class ObjectSettings(Settings):
    folder: str | None = Field(None, min_length=1)
    count: PositiveInt = 800
    seed: NonNegativeInt = 0
    test_share: Share = 0.04
    validation_share: Fraction = 0.04

    @model_validator(mode="after")
    def _leaves_training_objects(self) -> Self:
        if self.test_share + self.validation_share >= 1:
            raise ValueError("test_share and validation_share leave nothing to train on")
        return self

    def split_of(self, item: str) -> Split:
        """Only the id decides, so adding or removing objects moves no other object."""
        position = unit_hash("split", item)
        if position < self.test_share:
            return "test"
        return "validation" if position < self.test_share + self.validation_share else "train"


@dataclass(frozen=True)
class ObjectEntry:
    id: str
    path: str
    sha256: str
    split: Split


def find_objects(path: Path) -> dict[str, tuple[Path, str]]:
    """Each mesh file by id, with a hash of it and of the files that it refers to."""

    found = {}
    for item, file in list_items(path, OBJECT_SUFFIXES).items():
        if not file.is_file() or file.suffix.lower() not in OBJECT_SUFFIXES:
            raise ViewbenchError(f"{file}: not a mesh file; the formats are {', '.join(sorted(OBJECT_SUFFIXES))}")
        found[item] = file, digest([file_digest(each) for each in (file, *referenced_files(file))])
    return found


def write_manifest(path: Path, dataset: str, objects: dict[str, tuple[Path, str]], settings: ObjectSettings) -> None:
    entries = [
        ObjectEntry(item, file.as_posix(), sha, settings.split_of(item)) for item, (file, sha) in objects.items()
    ]
    for split, least in (("train", 1), ("test", 1)):
        if sum(entry.split == split for entry in entries) < least:
            raise ViewbenchError(
                f"{dataset}: none of its {len(entries)} objects falls in the {split} split; "
                "add objects, or change objects.test_share"
            )
    write_record(path, "objects", {"dataset": dataset, "objects": [asdict(entry) for entry in entries]})


def read_manifest(path: Path) -> tuple[str, list[ObjectEntry]]:
    """The data set's name, and its objects."""
    record = read_record(path, "objects")
    return record["dataset"], [ObjectEntry(**entry) for entry in record["objects"]]
