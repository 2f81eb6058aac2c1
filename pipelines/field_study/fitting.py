"""The jobs of the single-signal tasks: fit each signal with one backbone, or take a baseline."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from viewbench.core.images import Array
from viewbench.datasets.signals.samples import Samples, as_bytes, grid_of, read_grids
from viewbench.datasets.signals.sets import read_arrays, write_arrays
from viewbench.eval.benchmarks.fields import Completion
from viewbench.pipelines.field_study.units import Made
from viewbench.trainers.fields.baselines import fit_grid, interpolate
from viewbench.trainers.fields.settings import Method

REGIMES = ("equal_parameters", "equal_cost")


def _each_signal(data: Path, way: Callable[[Samples, Array], Array], out: Path) -> float:
    """Returns the mean seconds, from a signal's samples to its whole grid."""
    rows, shape = (
        read_arrays(data / "samples.safetensors")["rows"],
        read_arrays(data / "truth.safetensors")["grid"].shape,
    )
    queries, start, dimensions = grid_of(*shape[1:-1]), time.perf_counter(), len(shape) - 2
    grids = [
        way(Samples(each[None, :, :dimensions].copy(), each[None, :, dimensions:].copy()), queries) for each in rows
    ]
    seconds = (time.perf_counter() - start) / len(rows)
    write_arrays(out, {"grid": as_bytes(np.array(grids)).reshape(shape)})
    return seconds


def _listed(data: Path, regimes: tuple[str, ...], name: str, seeds: list[int], seconds: float, parameters: int) -> Made:
    truth = (data / "truth.safetensors").as_posix()
    made = [
        Completion(f"{data.name}_{regime}", truth, name, seed, "grid.safetensors", {"parameters": parameters})
        for regime in regimes
        for seed in seeds
    ]
    return made, dict.fromkeys((each.part for each in made), seconds)


def fit_by_backbone(
    data: Path, regime: str, name: str, method: Method, budget: int, seed: int, accelerator: str, out: Path
) -> Made:
    import torch

    from viewbench.models.fields.field import Field, parameter_count, sized
    from viewbench.trainers.fields.prior import in_parts
    from viewbench.trainers.fields.training import fit_signal
    from viewbench.trainers.harness import Run

    shape, run = (
        read_arrays(data / "truth.safetensors")["grid"].shape,
        Run(name, seed, 1, accelerator, show_progress=False),
    )
    method = sized(method, len(shape) - 2, shape[-1], budget)

    def way(samples: Samples, queries: Array, method: Method = method) -> Array:
        field = fit_signal(method, samples, run).field
        with run.reproducibly(), torch.no_grad():
            return in_parts(field, torch.from_numpy(queries).to(run.device)).cpu().numpy()

    points = grid_of(*[2] * (len(shape) - 2))[None]
    way(
        Samples(points, np.zeros((1, points.shape[1], shape[-1]), np.float32)),
        points[0],
        method.model_copy(update={"steps": 2}),
    )  # loads the kernels
    seconds = _each_signal(data, way, out / "grid.safetensors")
    return _listed(data, (regime,), name, [seed], seconds, parameter_count(Field(method, len(shape) - 2, shape[-1])))


def fit_by_baseline(data: Path, name: str, budget: int, seeds: list[int], out: Path) -> Made:
    """`interpolation` keeps every sample. `plain grid` has as many values as the networks."""
    shape, rows = (
        read_arrays(data / "truth.safetensors")["grid"].shape,
        read_arrays(data / "samples.safetensors")["rows"],
    )
    sizes = [max(2, int((budget / shape[-1]) ** (1 / (len(shape) - 2))))] * (len(shape) - 2)

    def on_grid(samples: Samples, queries: Array) -> Array:
        return read_grids(fit_grid(samples, sizes), queries)

    way, parameters = (on_grid, np.prod(sizes) * shape[-1]) if name == "plain grid" else (interpolate, rows[0].size)
    return _listed(data, REGIMES, name, seeds, _each_signal(data, way, out / "grid.safetensors"), int(parameters))
