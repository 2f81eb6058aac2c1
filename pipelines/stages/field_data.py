"""Sample the signals of the neural fields benchmark, and set their truth apart."""

from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np

from viewbench.core.files import atomic_folder
from viewbench.core.seeds import rng
from viewbench.datasets.signals import images, shapes
from viewbench.datasets.signals.sets import (
    Items,
    SignalSet,
    choose,
    picture_of,
    read_arrays,
    sample_items,
    shape_of,
    write_arrays,
)
from viewbench.datasets.signals.settings import SetSettings
from viewbench.datasets.signals.truth import Truth
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import workers_for

AT_ONCE = 32
SINGLE_SAMPLES = 30_000  # of a mesh


def _start(stage: Stage, name: str) -> tuple[SetSettings, Items, str]:
    settings = stage.settings(f"fields.sets.{name}", SetSettings)
    split = "validation" if stage.value("fields.validation") else "test"
    stage.start(layout.FINGERPRINTS / f"field_data@{name}")
    source = "generated" if settings.folder is None else Path(settings.folder).expanduser().resolve().name
    return settings, choose(settings, split), source + " (validation)" * (split == "validation")


def field_data(stage: Stage, name: str) -> None:
    settings, tests, source = _start(stage, name)
    splits, tasks = {"train": choose(settings, "train"), "test": tests}, {}
    for split, items in splits.items():
        for index, part in enumerate(batched(items.items(), AT_ONCE, strict=False)):
            file = stage.work / f"{split}-{index}"
            tasks[file.name] = Task(partial(sample_items, settings, dict(part), file), file)
    workers_for(stage).finish(tasks, "sampling")
    with atomic_folder(layout.FIELD_DATA / name) as out:
        for split, items in splits.items():
            parts = [read_arrays(stage.work / key) for key in tasks if key.startswith(split)]
            signals = SignalSet(settings, [*items], {key: np.concatenate([p[key] for p in parts]) for key in parts[0]})
            signals.write(out / split)
        for context in settings.contexts:
            seen, arrays = signals.samples(context).observation(), signals.arrays
            label = f"{source} {name}, {context}"
            Truth(label, signals.ids, arrays["grid"], seen.points, arrays.get("surface")).write(
                out / f"{context}.safetensors"
            )


def field_signals(stage: Stage, name: str) -> None:
    """The first test items of a set, each by itself. Half of an image's pixels, drawn by lot, are its samples."""
    single = {key: stage.value(f"fields.single.{name}.{key}") for key in ("set", "count", "resolution")}
    settings, tests, source = _start(stage, single["set"])
    size, items, grids, rows, surfaces = single["resolution"], dict([*tests.items()][: single["count"]]), [], [], []
    for item, sources in items.items():
        random = rng("single", item)
        if settings.kind == "images":
            grids.append(picture := picture_of(sources[0], size))
            rows.append(images.sample_picture(picture, random)["whole"][: size * size // 2])
        else:
            arrays = shapes.sample_shape(mesh := shape_of(settings, item, sources), size, random, 5 * shapes.SURFACE)
            grids.append(arrays["grid"])
            surfaces.append(arrays["surface"])
            rows.append(shapes.sample_distances(mesh, SINGLE_SAMPLES, random))
    samples = np.array(rows, np.float32)
    with atomic_folder(layout.FIELD_SIGNALS / name) as out:
        write_arrays(out / "samples.safetensors", {"rows": samples})
        # No sample of a shape lies on its surface or its grid, so all of both is scored.
        seen, surface = (samples[:, :0, :3], np.array(surfaces)) if surfaces else (samples[..., :2], None)
        Truth(f"{source} single {name}", [*items], np.array(grids), seen, surface).write(out / "truth.safetensors")
