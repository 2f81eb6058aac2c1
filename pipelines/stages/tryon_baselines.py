"""The try-on baselines, which need no training."""

import time

from viewbench.core.files import atomic_folder
from viewbench.core.images import write_image
from viewbench.core.progress import progress
from viewbench.datasets.tryon.prepared import PairFolder
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.trainers.tryon.baselines import BASELINES


def tryon_baselines(stage: Stage) -> None:
    stage.start(*(folders := [layout.TRYON_DATA / split for split in ("test", "grid")]))
    with atomic_folder(layout.predictions("tryon", "baselines")) as out:
        for pairs in map(PairFolder, folders):
            for item in progress(pairs.listed, stage.name):
                pair = pairs.pair(item)
                for name, baseline in BASELINES.items():
                    start = time.perf_counter()
                    write_image(out / name / pairs.folder.name / f"{item.id}.png", baseline(pair))
                    stage.parts[name] = stage.parts.get(name, 0) + time.perf_counter() - start
