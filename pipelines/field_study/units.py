"""Many small jobs in one stage. Each is kept under a hash of what decides it, so a new method runs alone."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from viewbench.core.files import atomic_folder, digest, read_json, read_record, remove, write_json, write_record
from viewbench.eval.benchmarks.fields import INDEX, Completion
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import workers_for

Made = tuple[list[Completion], dict[str, float]]  # with the seconds of each one's `part`, and of any training
Job = Callable[[Path], Made]
LIST = "completions.json"


def _run(job: Job, folder: Path, times: Path) -> None:
    with atomic_folder(folder) as scratch:
        completions, seconds = job(scratch)
        write_record(scratch / LIST, "completions", {"completions": [*map(asdict, completions)]})
    write_json(times, seconds)


def run_units(stage: Stage, name: str, jobs: Mapping[str, tuple[object, Job]], gpu: bool) -> Path:
    """`jobs` has, by label, what decides each besides the stage's code and data. Returns the predictions' folder."""
    out, times = layout.predictions("fields", name), layout.FIELD_TIMES / name
    keys = {label: digest(stage.code, stage.data, decided_by)[:16] for label, (decided_by, _) in jobs.items()}
    for folder in (out, times):
        for stale in (each for each in folder.glob("*") if each.name not in keys.values()):
            remove(stale)
    tasks = {}
    for label, key in keys.items():
        if not (out / key).exists():
            remove(times / key)
        tasks[label] = Task(partial(_run, jobs[label][1], out / key, times / key), times / key)
    workers_for(stage, gpu).finish(tasks, stage.name)
    listed = []
    for key in keys.values():
        stage.parts |= read_json(times / key)
        own = read_record(out / key / LIST, "completions")["completions"]
        listed += [each | {"file": f"{key}/{each['file']}", "stage": stage.name} for each in own]
    write_record(out / INDEX, "completions", {"completions": listed})
    return out
