"""Workers for a stage: processes here, or a SLURM job array."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from viewbench.core.files import digest, file_digest, link_tree
from viewbench.datasets.packed import part_name, parts_of
from viewbench.pipelines.fanout import Task, Workers
from viewbench.pipelines.stages.context import Stage, workspace_root


def workers_for(stage: Stage, gpu: bool = False, seconds: float | None = None) -> Workers:
    if not (slurm := stage.machine.slurm).jobs:
        return Workers(stage.workers, gpu, seconds)
    from viewbench.pipelines.slurm import ArrayWorkers

    return ArrayWorkers(slurm.jobs, gpu, seconds, settings=slurm, logs=workspace_root() / "work/slurm")


def make_parts(
    stage: Stage, rows: int, make: Callable[[range], Callable[[Path], None]], label: str, gpu: bool = False
) -> list[Path]:
    """Have each stretch of rows written to a file of its own, in the stage's work folder."""
    files = {stage.work / part_name(index): part for index, part in enumerate(parts_of(rows))}
    tasks = {file.name: Task(partial(make(part), file), file) for file, part in files.items()}
    workers_for(stage, gpu).finish(tasks, label)
    return list(files)


def publish_parts(files: list[Path], out: Path) -> str:
    """Returns a hash of them."""
    for file in files:
        link_tree(file, out / file.name)
    return digest([file_digest(file) for file in files])
