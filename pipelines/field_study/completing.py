"""The jobs of the completion tasks: train a prior, or take a baseline, and complete the test items."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from viewbench.core.images import Array
from viewbench.datasets.signals.samples import Samples, as_bytes, grid_of
from viewbench.datasets.signals.sets import SignalSet, write_arrays
from viewbench.eval.benchmarks.fields import Completion
from viewbench.pipelines.field_study.units import Made
from viewbench.trainers.fields.baselines import Examples, interpolate
from viewbench.trainers.fields.settings import Method

ITEMS_AT_ONCE = 64


def _complete(
    data: Path, method: str, seeds: list[int], way: Callable[[Samples], Array], out: Path, **more: Any
) -> Made:
    """Each kind of observation. The seconds are for one item, from its observation to its whole grid."""
    test, made, seconds = SignalSet.read(data / "test"), [], {}
    for context in test.settings.contexts:
        seen, file = test.samples(context).observation(), f"{method.replace(' ', '_')}-{context}.safetensors"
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


def _joined(parts: list[Made]) -> Made:
    return [each for made, _ in parts for each in made], {k: v for _, seconds in parts for k, v in seconds.items()}


def complete_by_baselines(data: Path, code_size: int, seeds: list[int], out: Path) -> Made:
    """They draw nothing at random, so one result serves every seed."""
    train = SignalSet.read(data / "train")
    examples, queries = Examples(train.grids, code_size), grid_of(*train.arrays["grid"].shape[1:-1])
    ways: dict[str, tuple[Callable[[Samples], Array], dict[str, int]]] = {
        "training mean": (examples.mean, {"parameters": examples.average.size}),
        "nearest neighbour": (examples.nearest, {"parameters": examples.grids.size}),
        "pca": (
            examples.pca,
            {"parameters": examples.basis.size + examples.average.size, "code_size": len(examples.basis)},
        ),
        "interpolation": (partial(interpolate, queries=queries), {}),
    }
    return _joined([_complete(data, name, seeds, way, out, sizes=sizes) for name, (way, sizes) in ways.items()])


def complete_by_methods(data: Path, methods: dict[str, Method], seed: int, accelerator: str, out: Path) -> Made:
    """The methods differ at test time alone, and share one training."""
    import torch

    from viewbench.models.fields.field import parameter_count
    from viewbench.trainers.fields.training import train_prior
    from viewbench.trainers.harness import Run

    train, curve, first = SignalSet.read(data / "train"), list[float](), next(iter(methods))
    run = Run(first, seed, 1, accelerator, log=lambda _, losses: curve.append(losses["loss"]), show_progress=False)
    start = time.perf_counter()
    prior = train_prior(methods[first].as_trained(), train.for_training(), run)
    parts: list[Made] = [([], {f"training/{first}/{seed}": time.perf_counter() - start})]
    queries = torch.from_numpy(grid_of(*train.arrays["grid"].shape[1:-1])).to(run.device)

    def way(seen: Samples) -> Array:
        points, values = (
            torch.from_numpy(each.copy()).to(run.device).split(ITEMS_AT_ONCE) for each in (seen.points, seen.values)
        )
        return np.concatenate(
            [prior.complete(*each, queries).cpu().numpy() for each in zip(points, values, strict=True)]
        )

    with run.reproducibly():
        for name, prior.method in methods.items():
            prior.save(out / f"{name}.safetensors")
            found = prior.method.code_size if prior.method.has_code else parameter_count(prior.field)
            sizes = {"parameters": parameter_count(prior), "code_size": found}
            parts.append(_complete(data, name, [seed], way, out, sizes=sizes, curve=curve))
    return _joined(parts)
