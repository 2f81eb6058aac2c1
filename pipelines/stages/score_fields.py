"""Score every task of the neural fields benchmark."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from viewbench.core.files import atomic_folder, copy_into, digest
from viewbench.eval.benchmarks import fields
from viewbench.eval.results import read_results, write_means, write_results
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task, Workers
from viewbench.pipelines.stages.context import Stage


def _score(completions: list[fields.Completion], preset: str, out: Path) -> None:
    with atomic_folder(out) as folder:
        write_results(folder / "results.json", fields.score(completions, preset, folder / "pictures"))


def score_fields(stage: Stage) -> None:
    names = [*stage.value("fields.sets"), *(f"_single/{name}" for name in stage.value("fields.single"))]
    folders, preset, order = (
        [layout.predictions("fields", n) for n in names],
        stage.value("preset"),
        [*stage.value("fields.methods")],
    )
    work, studies = stage.start(*folders), defaultdict(list)
    for each in (each for folder in folders for each in fields.read_completions(folder)):
        studies[each.study].append(each)
    tasks = {}
    for study, completions in studies.items():
        completions.sort(key=lambda each: order.index(each.method) if each.method in order else len(order))
        tasks[study] = Task(partial(_score, completions, preset, work / digest(study)), work / digest(study))
    Workers(stage.workers).finish(tasks, "scoring")
    results = [result for study in studies for result in read_results(work / digest(study) / "results.json")]
    with atomic_folder(layout.scores("fields")) as out:
        for study in studies:
            copy_into(work / digest(study) / "pictures", out / "pictures")
        write_results(out / "results.json", results)
    write_means(layout.REPORTS / "fields/metrics.json", results, lambda each: f"{each.study}.{each.method}")
