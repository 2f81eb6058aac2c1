"""Read the results of workspaces, and merge them."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import digest
from viewbench.core.progress import say
from viewbench.eval.results import Result, StageRun, read_results, record_path

SCORES = "outputs/*/scores"


@dataclass(frozen=True)
class Located:
    """A result, with the folder of its pictures and the records of the stages that made it."""

    result: Result
    source: str
    pictures: Path
    runs: list[StageRun]

    @property
    def recipe(self) -> str:
        """What a method is, apart from its seed, its scenes and the machine."""
        steps = {
            digest(run.stage.partition("@")[0], run.code, {k: v for k, v in run.params.items() if k != "compute"})
            for run in self.runs
        }
        return digest(self.result.preset, self.result.origin, sorted(steps))


def _part_of(read: Callable[[str], StageRun], stage: str) -> StageRun:
    name, _, part = stage.partition("#")
    run = read(name)
    return replace(run, seconds=run.parts[part]) if part else run


def read_workspace(folder: Path, name: str) -> list[Located]:
    files = sorted(folder.glob(f"{SCORES}/results.json"))
    if not files:
        raise ViewbenchError(f"{name}: has no results ({SCORES}/results.json); run 'dvc repro' there first")
    read = cache(lambda stage: StageRun.read(folder / record_path(stage)))
    located: list[Located] = []
    for file in files:
        results = read_results(file)
        stages = {stage.partition("#")[::2] for result in results for stage in result.stages}
        if stale := sorted(
            stage
            for stage, part in stages
            if not (folder / record_path(stage)).exists() or (part and part not in read(stage).parts)
        ):
            message = f"{name}: {stale[0]} has not finished, or has run again, since {results[0].benchmark} was scored"
            if not located and file == files[-1]:
                raise ViewbenchError(f"{message}; run 'dvc repro' there")
            say(f"{message}, so that benchmark is left out")
            continue
        located += [Located(r, name, file.parent / "pictures", [_part_of(read, s) for s in r.stages]) for r in results]
    return located


def _absorb(variant: list[Located], newcomers: list[Located]) -> bool:
    """Add what is new of a method's results to those seen before, unless they are of something else."""
    known = {(each.result.seed, score.item, score.metric): score for each in variant for score in each.result.scores}
    repeats = [
        (score, known[key])
        for each in newcomers
        for score in each.result.scores
        if (key := (each.result.seed, score.item, score.metric)) in known
    ]
    agree = all(
        (new.protocol, new.truth_sha256) == (old.protocol, old.truth_sha256)
        and math.isclose(new.value, old.value, rel_tol=1e-4, abs_tol=1e-7)
        for new, old in repeats
    )
    nothing_new = len(repeats) == sum(len(each.result.scores) for each in newcomers)
    if not agree or not (nothing_new or variant[0].recipe == newcomers[0].recipe):
        return False
    for each in newcomers:
        seed, result = each.result.seed, each.result
        if scores := [score for score in result.scores if (seed, score.item, score.metric) not in known]:
            curves = {item: curve for item, curve in result.curves.items() if item in {s.item for s in scores}}
            variant.append(replace(each, result=replace(result, scores=scores, curves=curves)))
    return True


def merge(sources: list[list[Located]]) -> list[Located]:
    """Pool a method's seeds and scenes, counting repeats once. Versions that differ are named by source."""
    variants: dict[tuple[str, str, str], list[list[Located]]] = defaultdict(list)
    for source in sources:
        methods = defaultdict(list)
        for each in source:
            methods[each.result.benchmark, each.result.dataset, each.result.method].append(each)
        for key, results in methods.items():
            if not any(_absorb(variant, results) for variant in variants[key]):
                variants[key].append(results)
    return [
        replace(each, result=replace(each.result, method=f"{method} [{variant[0].source}]")) if len(group) > 1 else each
        for (_, _, method), group in variants.items()
        for variant in group
        for each in variant
    ]
