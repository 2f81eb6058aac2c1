"""Try-on sampling against the plain loop, with each one's LPIPS in the garment on the validation pairs.

python benchmarks/tryon_speed.py outputs/tryon [GUIDANCE]

The plain loop takes 20 DDIM steps in each stage, and two passes a step for guidance (1.2). Times are of one thread.
"""

import sys
import time
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np

from viewbench.datasets.tryon.prepared import PairFolder
from viewbench.models.tryon.cascade import Cascade
from viewbench.trainers.harness import Run, without_denormals
from viewbench.trainers.tryon.levels import GarmentLpips


def main(outputs: Path, guidance: float) -> None:
    folder, run = PairFolder(outputs / "data/validation"), Run()
    pairs = {each.id: folder.pair(each) for each in folder.listed}
    cascade = Cascade.load(outputs / "models/parallel-unet/0/cascade", run.device)

    def changed(**changes: float) -> Cascade:
        return replace(cascade, sampling={p: s.model_copy(update=changes) for p, s in cascade.sampling.items()})

    with without_denormals(), run.reproducibly():
        measure, slowest = GarmentLpips([*pairs.values()], cascade.size), None
        for name, model, plain in (
            ("plain loop", changed(steps=20, guidance=guidance), True),
            ("batched guidance, with reuse", changed(steps=20, guidance=guidance), False),
            ("and the model's own steps", changed(guidance=guidance), False),
            ("the model's own settings", cascade, False),
        ):
            start, groups = time.perf_counter(), batched(pairs.items(), 8, strict=False)
            pictures = np.concatenate([model(dict(group), 0, plain) for group in groups])
            seconds = (time.perf_counter() - start) / len(pairs)
            slowest = slowest or seconds
            print(
                f"{name:30} {seconds:6.3f} s a pair, {slowest / seconds:5.1f} x, LPIPS {measure(pictures).mean():.4f}"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) if len(sys.argv) > 2 else 1.2)
