"""Choose a set's items and their splits, sample them, and store the samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file
from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import atomic, list_items, read_record, write_record
from viewbench.core.images import IMAGE_SUFFIXES, Array
from viewbench.core.seeds import rng, unit_hash
from viewbench.datasets.objects import ObjectSettings
from viewbench.datasets.signals.samples import Samples, TrainingSignals, as_values
from viewbench.datasets.signals.settings import SetSettings
from viewbench.geometry.mesh_files import MESH_SUFFIXES

RECORD, SAMPLES = "set.json", "samples.safetensors"
ONE_SIDED = 256  # points
HELD_OUT = 0.15  # of a folder's items, for each of testing and validation
Source = Path | int  # a file, or the number of a generated item
Items = dict[str, tuple[Source, ...]]  # by id; a scene has several sources


def files_of(settings: SetSettings) -> dict[str, Path]:
    suffixes = IMAGE_SUFFIXES if settings.kind == "images" else MESH_SUFFIXES
    return {} if settings.folder is None else list_items(Path(settings.folder).expanduser(), suffixes)


def _sources(settings: SetSettings, split: str, count: int) -> dict[str, Source]:
    if not (files := files_of(settings)):
        first = ("train", "validation", "test").index(split) * 10**6
        return {f"{number:07d}": number for number in range(first, first + count)}
    position, given = ObjectSettings(split_by=settings.split_by).position, any(i.startswith("test/") for i in files)

    def split_of(item: str) -> str:
        if item.startswith("test/") or (position(item) < HELD_OUT and not given):
            return "test"
        return "validation" if position(item) >= 1 - HELD_OUT else "train"

    if not (found := sorted((item for item in files if split_of(item) == split), key=lambda i: unit_hash("signal", i))):
        raise ViewbenchError(f"{settings.folder}: none of its {len(files)} files falls to the {split} split; add more")
    return {item: files[item] for item in found}


def choose(settings: SetSettings, split: str) -> Items:
    """At most the set's count, by lot. A scene is made of objects of its own split."""
    count = settings.train if split == "train" else settings.test
    sources = _sources(settings, split, count)
    if settings.kind != "scenes":
        return {item: (source,) for item, source in sorted([*sources.items()][:count])}
    pool, scenes = [*sources.values()], {}
    for index in range(count):
        random = rng("scene", split, index)
        scenes[f"{split}_{index:05d}"] = tuple(pool[k] for k in random.integers(len(pool), size=random.integers(3, 6)))
    return scenes


def picture_of(source: Source, size: int) -> Array:
    from viewbench.datasets.signals.images import generate_picture, read_picture

    return read_picture(source, size) if isinstance(source, Path) else generate_picture(source, size)


def shape_of(settings: SetSettings, item: str, sources: Sequence[Source]) -> Trimesh:
    from viewbench.datasets.generated import generate_object
    from viewbench.datasets.signals.shapes import arrange, placed
    from viewbench.geometry.mesh_files import read_mesh

    meshes = [read_mesh(each) if isinstance(each, Path) else generate_object(0, each) for each in sources]
    return arrange(meshes, rng("arrangement", item)) if settings.kind == "scenes" else placed(meshes[0])


def sample_items(settings: SetSettings, items: Items, out: Path) -> None:
    from viewbench.datasets.signals.images import sample_picture
    from viewbench.datasets.signals.shapes import sample_shape

    rows = [
        sample_picture(picture_of(sources[0], settings.resolution), rng("samples", item))
        if settings.kind == "images"
        else sample_shape(shape_of(settings, item, sources), settings.resolution, rng("samples", item))
        for item, sources in items.items()
    ]
    write_arrays(
        out, {name: np.array([r[name] for r in rows], np.uint8 if name == "grid" else np.float32) for name in rows[0]}
    )


def write_arrays(path: Path, arrays: dict[str, Array]) -> None:
    with atomic(path) as scratch:
        save_file({name: np.ascontiguousarray(each) for name, each in arrays.items()}, scratch)


def read_arrays(path: Path) -> dict[str, Array]:
    with reading(path, "samples"):
        return load_file(path)


@dataclass(frozen=True, eq=False)
class SignalSet:
    """One split. By item, `arrays` holds its "grid" as bytes, and rows of a point and its value: from the "whole" item,
    and to draw each kind of observation from, in random order. A shape also has points on its "surface".
    """

    settings: SetSettings
    ids: list[str]
    arrays: dict[str, Array]

    @property
    def grids(self) -> Array:
        return as_values(self.arrays["grid"])

    def samples(self, name: str) -> Samples:
        dimensions, rows = self.settings.dimensions, self.arrays[name]
        count = {"sparse": self.settings.sparse * (1 if dimensions == 2 else 2), "one-sided": 2 * ONE_SIDED}.get(name)
        return Samples(rows[..., :dimensions].copy(), rows[..., dimensions:].copy(), count)

    def for_training(self) -> TrainingSignals:
        return TrainingSignals(self.samples("whole"), [*map(self.samples, self.settings.contexts)])

    def write(self, folder: Path) -> None:
        write_arrays(folder / SAMPLES, self.arrays)
        write_record(folder / RECORD, "signals", {"settings": self.settings.model_dump(mode="json"), "ids": self.ids})

    @classmethod
    def read(cls, folder: Path) -> Self:
        record = read_record(folder / RECORD, "signals")
        settings = SetSettings.parse(record["settings"], str(folder / RECORD))
        return cls(settings, record["ids"], read_arrays(folder / SAMPLES))
