"""Many small jobs in one stage. Each is kept under a hash of what decides it, so a new method runs alone."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from viewbench.core.files import atomic_folder, digest, read_json, read_record, remove, write_json, write_record
from viewbench.eval.benchmarks.fields import INDEX, Completion
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import workers_for

Made = tuple[list[Completion], dict[str, float]]  # with the seconds of each one's `part`; of the job itself, under ""
LIST = "completions.json"


@dataclass(frozen=True)
class Unit:
    key: str
    job: Callable[[Path], Made]


def key_of(stage: Stage, *decided_by: object) -> str:
    return digest(stage.code, *decided_by)[:16]


def _run(unit: Unit, folder: Path, times: Path) -> None:
    with atomic_folder(folder) as scratch, threadpool_limits(1):  # as the networks have
        completions, seconds = unit.job(scratch)
        write_record(scratch / LIST, "completions", {"completions": [*map(asdict, completions)]})
    write_json(times, seconds)


def run_units(stage: Stage, name: str, phases: Mapping[str, Mapping[str, Unit]], gpu: bool) -> None:
    """Each phase has its units by label, and starts when the one before it is done."""
    out, times = layout.predictions("fields", name), layout.FIELD_TIMES / name
    keys = {label: unit.key for units in phases.values() for label, unit in units.items()}
    for folder in (out, times):
        for stale in (each for each in folder.glob("*") if each.name not in keys.values()):
            remove(stale)
    for key in (key for key in keys.values() if not (out / key).exists()):
        remove(times / key)
    for phase, units in phases.items():
        tasks = {label: Task(partial(_run, u, out / u.key, times / u.key), times / u.key) for label, u in units.items()}
        workers_for(stage, gpu).finish(tasks, f"{stage.name}, {phase}")
    listed = []
    for label, key in keys.items():
        stage.parts |= {part or label: seconds for part, seconds in read_json(times / key).items()}
        own = read_record(out / key / LIST, "completions")["completions"]
        listed += [each | {"file": f"{key}/{each['file']}", "stage": stage.name} for each in own]
    write_record(out / INDEX, "completions", {"completions": listed})
