"""The pictures of a comparison, gathered by example."""

from dataclasses import dataclass, field
from pathlib import Path

from viewbench.eval.benchmarks.common import by_lot
from viewbench.eval.catalogue import METRICS
from viewbench.eval.report.comparison import Comparison
from viewbench.eval.report.tables import number


@dataclass(frozen=True)
class Row:
    method: str
    score: str
    panels: dict[str, Path]


@dataclass(frozen=True)
class Exhibit:
    name: str
    quality: float  # of the first method; higher is better
    truth: dict[str, Path]
    rows: list[Row] = field(default_factory=list)

    @property
    def captions(self) -> list[str]:
        return list(dict.fromkeys(caption for row in self.rows for caption in row.panels))


def exhibits(comparison: Comparison) -> list[Exhibit]:
    """Worst first, with each method's first seed."""
    found: dict[str, Exhibit] = {}
    for each in comparison.members:
        for example in each.result.examples:
            metric = METRICS[example.metric]
            truth, panels = (
                {c: each.pictures / name for c, name in f.items()} for f in (example.truth, example.panels)
            )
            exhibit = found.setdefault(example.name, Exhibit(example.name, metric.better * example.value, truth))
            if all(row.method != each.result.method for row in exhibit.rows):
                exhibit.rows.append(
                    Row(each.result.method, f"{metric.label} {number(example.metric, example.value)}", panels)
                )
    return sorted(found.values(), key=lambda exhibit: exhibit.quality)


def sample_rows(all_exhibits: list[Exhibit]) -> list[dict[str, Path]]:
    """Examples drawn by lot: the truth, and the method that has the most to show."""
    rows, named = [], {exhibit.name: exhibit for exhibit in all_exhibits}
    for exhibit in map(named.__getitem__, by_lot(named)):
        best = max(exhibit.rows, key=lambda row: len(row.panels))
        truth = {"input": exhibit.truth.get("input"), "truth": exhibit.truth["colour"]}
        panels = {
            caption: path for caption, path in best.panels.items() if caption != "error" or "mesh" not in best.panels
        }
        rows.append({c: p for c, p in truth.items() if p} | {f"{best.method}: {c}": p for c, p in panels.items()})
    return rows
