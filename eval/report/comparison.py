"""Compare the methods of one benchmark and data set, metric by metric."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from viewbench.core.errors import ViewbenchError, some
from viewbench.core.images import Array
from viewbench.eval.catalogue import METRICS, names_in
from viewbench.eval.report import statistics
from viewbench.eval.report.sources import Located
from viewbench.eval.results import Score, set_size


@dataclass(frozen=True, eq=False)
class Column:
    metric: str
    protocol: str
    items: list[str]
    values: dict[str, Array]  # by method: item x seed

    @property
    def samples(self) -> int | None:
        """The number of pictures behind a metric of a whole set."""
        return None if METRICS[self.metric].enough_samples is None else set_size(self.items[0])

    @property
    def too_few(self) -> bool:
        return (self.samples or 0) < (METRICS[self.metric].enough_samples or 0)

    @cached_property
    def summaries(self) -> dict[str, statistics.Summary]:
        return {method: statistics.summarise(values) for method, values in self.values.items()}

    def p_value(self, method: str, baseline: str | None) -> float | None:
        if baseline is None or baseline == method or baseline not in self.values or not METRICS[self.metric].better:
            return None
        return statistics.p_value(self.values[method], self.values[baseline])

    def leader(self, unranked: set[str]) -> str | None:
        """The method that really leads every other, if one does."""
        ranked = {m: METRICS[self.metric].better * values for m, values in self.values.items() if m not in unranked}
        if len(ranked) < 2:
            return None
        best = max(ranked, key=lambda method: ranked[method].mean())
        return best if all(statistics.leads(ranked[best], ranked[other]) for other in ranked if other != best) else None


def _column(place: str, metric: str, runs: dict[tuple[str, int], dict[str, Score]]) -> Column:
    """Refuses runs that were scored by other rules, or on other items, than the first."""
    (first, first_seed), reference = next(iter(runs.items()))
    protocol, items = next(iter(reference.values())).protocol, sorted(reference)
    for (method, seed), scores in runs.items():
        who = (
            f"{place}: cannot put {metric} of '{first}' (seed {first_seed}) and '{method}' (seed {seed}) in one column"
        )
        if others := {score.protocol for score in scores.values()} - {protocol}:
            raise ViewbenchError(f"{who}: the protocols differ, {protocol} and {min(others)}")
        if odd := scores.keys() ^ reference.keys():
            raise ViewbenchError(f"{who}: the item sets differ, in {some(sorted(odd))}")
        if changed := [item for item in items if scores[item].truth_sha256 != reference[item].truth_sha256]:
            raise ViewbenchError(f"{who}: the item sets differ, as the true files are not the same for {some(changed)}")
    if METRICS[metric].enough_samples is not None and len(items) > 1:
        raise ViewbenchError(f"{place}: cannot pool {metric} over different item sets ({some(items)})")
    seeds = defaultdict(list)
    for (method, _), scores in runs.items():
        seeds[method].append([scores[item].value for item in items])
    return Column(metric, protocol, items, {method: np.transpose(values) for method, values in seeds.items()})


class Comparison:
    def __init__(self, members: list[Located], ablated: str = "") -> None:
        self.ablated = ablated  # the method whose ablations it compares, if that is what it does
        self.members, results = members, [each.result for each in members]
        self.benchmark, self.dataset, self.study = results[0].benchmark, results[0].dataset, results[0].study
        self.preset_of = {result.method: result.preset for result in results}
        self.presets = sorted(set(self.preset_of.values()))
        self.oracles = {result.method for result in results if result.oracle}
        self.methods = list(dict.fromkeys(result.method for result in results))
        runs: dict[str, dict[tuple[str, int], dict[str, Score]]] = defaultdict(lambda: defaultdict(dict))
        for result in results:
            for score in result.scores:
                runs[score.metric][result.method, result.seed][score.item] = score
        self.columns = {name: _column(self.title, name, runs[name]) for name in METRICS if name in runs}

    @property
    def title(self) -> str:
        return f"{self.benchmark} on {self.dataset}" + f", ablations of {self.ablated}" * bool(self.ablated)

    def columns_in(self, table: str) -> list[Column]:
        return [self.columns[name] for name in names_in(table) if name in self.columns]

    def methods_in(self, table: str) -> list[str]:
        return [method for method in self.methods if any(method in each.values for each in self.columns_in(table))]

    def baseline(self, table: str, wanted: Sequence[str]) -> str | None:
        """The first wanted method that stands in the table, from whichever source."""
        present = self.methods_in(table)
        return next((m for name in wanted for m in present if m == name or m.startswith(f"{name} [")), None)

    def notes(self, table: str) -> list[str]:
        methods: dict[str, dict[str, None]] = defaultdict(dict)
        for each in self.members:
            for note in each.result.notes.get(table, ()):
                methods[note][each.result.method] = None
        return [f"Note on {', '.join(names)}: {note}." for note, names in methods.items()]

    def cost(self, method: str) -> tuple[float, int] | None:
        """Seconds for one seed, from training to the last prediction, and the peak memory of any stage."""
        members = [each for each in self.members if each.result.method == method]
        if not (runs := {(each.result.seed, run.key): run for each in members for run in each.runs}):
            return None
        seeds = len({seed for seed, _ in runs})
        return sum(run.seconds for run in runs.values()) / seeds, max(run.peak_bytes for run in runs.values())

    def size(self, method: str, name: str) -> float | None:
        """One of a model's `SIZES`, as a mean over items and seeds."""
        own = [each.result for each in self.members if each.result.method == method]
        values = {(r.seed, item): sizes[name] for r in own for item, sizes in r.sizes.items() if name in sizes}
        return float(np.mean([*values.values()])) if values else None

    def curves(self, name: str) -> dict[str, Array]:
        """By method, a curve's mean over items and seeds."""
        found: dict[str, list[list[float]]] = defaultdict(list)
        for each in self.members:
            found[each.result.method] += [curves[name] for curves in each.result.curves.values() if name in curves]
        return {method: np.mean(curves, 0) for method, curves in found.items() if curves}


def _ablation_study(members: list[Located], ablations: list[Located]) -> Comparison:
    """The full method, its ablations and a trivial baseline, in the metrics that the ablations have."""
    full, metrics = ablations[0].result.ablation_of, {score.metric for score in ablations[0].result.scores}

    def named(method: str) -> list[Located]:
        return [each for each in members if each.result.method.partition(" [")[0] == method]

    def trimmed(each: Located) -> Located:
        scores = [score for score in each.result.scores if score.metric in metrics]
        return replace(each, result=replace(each.result, scores=scores, examples=[]))

    return Comparison([*map(trimmed, named(full)), *ablations, *map(trimmed, named("nearest"))], full)


def compare(located: list[Located]) -> list[Comparison]:
    groups = defaultdict(list)
    for each in located:
        groups[each.result.benchmark, each.result.dataset].append(each)
    comparisons = []
    for members in groups.values():
        comparisons.append(Comparison([each for each in members if not each.result.ablation_of]))
        if ablations := [each for each in members if each.result.ablation_of]:
            comparisons.append(_ablation_study(members, ablations))
    return comparisons
