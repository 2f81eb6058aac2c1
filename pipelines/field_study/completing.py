"""The jobs of the completion tasks: train a prior, or take a baseline, and complete the test items."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from viewbench.core.files import read_json
from viewbench.core.images import Array
from viewbench.datasets.signals.samples import Samples, as_bytes, grid_of
from viewbench.datasets.signals.sets import SignalSet, write_arrays
from viewbench.eval.benchmarks.fields import Completion
from viewbench.pipelines.curves import CURVE, Curve
from viewbench.pipelines.field_study.units import Made
from viewbench.trainers.fields.baselines import Examples, interpolate
from viewbench.trainers.fields.settings import Method

ITEMS_AT_ONCE = 64
TRAINED = "as trained.safetensors"


def _complete(
    data: Path, method: str, seeds: list[int], way: Callable[[Samples], Array], out: Path, **more: Any
) -> Made:
    """Each kind of observation. The seconds are for one item, from its observation to its whole grid."""
    test, made, seconds = SignalSet.read(data / "test"), list[Completion](), {}
    for context in test.settings.contexts:
        seen, file = test.samples(context).observation(), f"{method.replace(' ', '_')}-{context}.safetensors"
        if not made:
            way(Samples(seen.points[:1], seen.values[:1]))  # what loads on first use is not timed
        start = time.perf_counter()
        grids = way(seen)
        spent = (time.perf_counter() - start) / len(test.ids)
        write_arrays(out / file, {"grid": as_bytes(grids).reshape(test.arrays["grid"].shape)})
        for seed in seeds:
            made.append(
                Completion(
                    f"{data.name}_{context}", (data / f"{context}.safetensors").as_posix(), method, seed, file, **more
                )
            )
            seconds[made[-1].part] = spent
    return made, seconds


def complete_by_baselines(data: Path, code_sizes: list[int], seeds: list[int], out: Path) -> Made:
    """They draw nothing at random, so one result serves every seed. The first code size is that of plain `pca`."""
    grids = SignalSet.read(data / "train").grids
    examples = Examples(grids, code_sizes[0])
    ways: dict[str, tuple[Callable[[Samples], Array], dict[str, int]]] = {
        "training mean": (examples.mean, {"parameters": examples.average.size}),
        "nearest neighbour": (examples.nearest, {"parameters": grids.size}),
        "interpolation": (partial(interpolate, queries=grid_of(*grids.shape[1:-1])), {}),
    }
    for index, size in enumerate(code_sizes):
        own = Examples(grids, size)
        sizes = {"parameters": own.basis.size + own.average.size, "code_size": len(own.basis)}
        ways[f"pca {size}" if index else "pca"] = own.pca, sizes
    parts = [_complete(data, name, seeds, way, out, sizes=sizes) for name, (way, sizes) in ways.items()]
    return [each for made, _ in parts for each in made], {k: v for _, seconds in parts for k, v in seconds.items()}


def train(data: Path, name: str, method: Method, seed: int, accelerator: str, work: Path, out: Path) -> Made:
    from viewbench.trainers.fields.training import train_prior
    from viewbench.trainers.harness import Run

    run = Run(name, seed, 1, accelerator, work / "checkpoint.pt", log=(curve := Curve(work)), show_progress=False)
    signals, start = SignalSet.read(data / "train").for_training(), time.perf_counter()
    train_prior(method, signals, run).save(out / TRAINED)
    curve.publish(out)
    return [], {"": time.perf_counter() - start}


def complete_by_prior(
    data: Path, name: str, method: Method, seed: int, accelerator: str, training: Path, out: Path
) -> Made:
    import torch

    from viewbench.models.fields.field import parameter_count
    from viewbench.trainers.fields.prior import Prior
    from viewbench.trainers.harness import Run

    run = Run(name, seed, 1, accelerator)
    prior, settings = Prior.load(training / TRAINED).to(run.device), SignalSet.read(data / "test").settings
    prior.method = method
    prior.save(out / f"{name}.safetensors")
    queries = torch.from_numpy(grid_of(*[settings.resolution] * settings.dimensions)).to(run.device)

    def way(seen: Samples) -> Array:
        points, values = (
            torch.from_numpy(each.copy()).to(run.device).split(ITEMS_AT_ONCE) for each in (seen.points, seen.values)
        )
        return np.concatenate(
            [prior.complete(*each, queries).cpu().numpy() for each in zip(points, values, strict=True)]
        )

    found = method.code_size if method.has_code else parameter_count(prior.field)
    sizes = {"parameters": parameter_count(prior), "code_size": found}
    with run.reproducibly():
        return _complete(data, name, [seed], way, out, sizes=sizes, curve=read_json(training / CURVE))
