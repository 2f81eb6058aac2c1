"""The hash grid's kernels beside plain torch indexing, and test-time optimisation together beside one by one.

python benchmarks/field_speed.py [THREADS]
"""

import sys
import time
from pathlib import Path

import torch

from viewbench.models.fields.hashgrid import HashGrid
from viewbench.trainers.fields import Method, Prior
from viewbench.trainers.fusion.neus import NeusFusion
from viewbench.trainers.fusion.settings import NeusSettings
from viewbench.trainers.harness import Run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers import cast_views, chiral


def seconds(job, repeats=5):
    job()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def show(name, ours, theirs):
    print(f"{name}: {1000 * ours:.1f} ms beside {1000 * theirs:.1f} ms, {theirs / ours:.1f} x", flush=True)


def both_ways(grid, job):
    times = []
    for grid.compiled in (True, False):
        times.append(seconds(job))
    return times


with (run := Run(threads=int((sys.argv[1:] or [2])[0]), show_progress=False)).reproducibly():
    for dimensions, count, sizes in (
        (2, 4096, (8, 4, 512, 12)),
        (3, 4096, (6, 8, 96, 16)),
        (3, 65536, (16, 16, 1024, 19)),
    ):
        grid, points = HashGrid(*sizes), torch.rand(count, dimensions)
        times = both_ways(grid, lambda: torch.autograd.grad(grid(points).square().sum(), grid.table))  # noqa: B023
        show(f"hash grid, {dimensions}D, {count} points, {sizes[0]} levels", *times)
    fusion = NeusFusion(cast_views(chiral(), 128), NeusSettings(), run)
    show("a step of NeuS fusion", *both_ways(fusion.field.grid, lambda: fusion.step(500)))
    for finder, extent in (("auto-decoder", "global"), ("auto-decoder", "local"), ("scratch", None)):
        prior = Prior(Method(finder=finder, extent=extent, injection=extent and "film"), 2, 3)
        for count in (100, 512):
            points, values = 2 * torch.rand(64, count, 2) - 1, torch.rand(64, count, 3)
            together = seconds(lambda: prior.find(points, values), 3)  # noqa: B023
            apart = seconds(lambda: [prior.find(p[None], v[None]) for p, v in zip(points, values, strict=True)], 1)  # noqa: B023
            show(f"64 items of {count} points, {finder} {extent or ''}", together, apart)
