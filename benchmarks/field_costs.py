"""Calibrate `fields.single.*.steps_at_equal_cost`: each backbone's steps in the time of the first one's `steps`.

python benchmarks/field_costs.py [params.yaml]
"""

import sys
import time
from pathlib import Path

import numpy as np

from viewbench.datasets.signals.samples import Samples
from viewbench.models.fields.field import sized
from viewbench.pipelines.params import read_params
from viewbench.trainers.fields.training import fit_signal
from viewbench.trainers.harness import Run

params = read_params(Path((sys.argv[1:] or ["params.yaml"])[0]))
run, random = Run(accelerator=params.compute.accelerator, show_progress=False), np.random.default_rng(0)
for name, single in params.fields.single.items():
    dimensions = params.fields.sets[single.set].dimensions
    samples = Samples(
        *(random.uniform(-1, 1, (1, 5000, n)).astype(np.float32) for n in (dimensions, 3 if dimensions == 2 else 1))
    )
    seconds = {label: [] for label in single.backbones}
    for _ in range(5):
        for label, method in single.methods(dimensions).items():
            method = sized(method, dimensions, samples.values.shape[2], single.parameters)
            start = time.perf_counter()
            fit_signal(method.model_copy(update={"steps": 100}), samples, run)
            seconds[label].append(time.perf_counter() - start)
    budget = single.steps * min(next(iter(seconds.values())))
    print(name, {label: int(round(budget / min(times), -1)) for label, times in seconds.items()})
