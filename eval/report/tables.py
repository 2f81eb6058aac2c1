"""Tables as text in cells, for any format to write."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from viewbench.core.settings import read_yaml
from viewbench.eval.catalogue import METRICS
from viewbench.eval.report.comparison import Column, Comparison
from viewbench.eval.report.statistics import ALPHA
from viewbench.eval.results import SIZES

KINDS = ("pictures", "agreement", "meshes", "uncertainty")
FEW_ITEMS = 6
ITEM_WORDS = {"image_to_3d": "object", "splatting": "scene", "transparent": "scene", "tryon": "pair"}
LLFF = ("fern", "flower", "fortress", "horns", "leaves", "orchids", "room", "trex")


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # in small print
    bold: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: list[Cell]
    rows: list[list[Cell]]


def number(metric: str, value: float) -> str:
    """With the metric's usual digits, which are too few for a squared Chamfer distance."""
    tiny = metric.startswith("chamfer") and 0 < value < 0.001
    return f"{value:.2e}" if tiny else f"{value:z.{METRICS[metric].digits}f}"


def _heading(column: Column, items: int) -> Cell:
    metric = METRICS[column.metric]
    count = column.samples or (len(column.items) if len(column.items) < items else None)
    return Cell(f"{metric.label} {metric.arrow}".strip(), "" if count is None else f"n = {count}{'†' * column.too_few}")


def _cell(column: Column, method: str, baseline: str | None, leader: str | None) -> Cell:
    if (summary := column.summaries.get(method)) is None:
        return Cell("-")
    p_value = column.p_value(method, baseline)
    text = number(column.metric, summary.mean) + "*" * (p_value is not None and p_value < ALPHA)
    details = [] if summary.interval is None else [f"[{', '.join(number(column.metric, v) for v in summary.interval)}]"]
    details += [] if summary.spread is None else [f"± {number(column.metric, summary.spread)}"]
    return Cell(text, " ".join(details), method == leader)


def _costs(cost: tuple[float, int] | None) -> list[Cell]:
    if cost is None:
        return [Cell("-")] * 2
    return [
        Cell(f"{cost[0]:.{int(np.clip(1 - np.floor(np.log10(max(cost[0], 1e-9))), cost[0] < 100, 5))}f}"),
        Cell(f"{cost[1] / 1e9:.1f}"),
    ]


def _count(numbers: set[int], word: str) -> str:
    low, high = min(numbers), max(numbers)
    return f"{low if low == high else f'{low} to {high}'} {word}{'s' * (high > 1)}"


def _caption(comparison: Comparison, kind: str, baseline: str | None) -> str:
    columns, word = comparison.columns_in(kind), ITEM_WORDS.get(comparison.benchmark, "item")
    sizes = {len(column.items) for column in columns if column.samples is None} or {1}
    seeds = {values.shape[1] for column in columns for values in column.values.values()}
    protocols = ", ".join(sorted({column.protocol for column in columns}))
    extent = f"{_count(sizes, word)}, {_count(seeds, 'seed')}"
    tests = [f"a paired t-test over {word}s"] * (max(sizes) > 1) + ["Welch's test over seeds"] * (max(seeds) > 1)
    scenes = {item.casefold() for column in columns for item in column.items}
    lacking = [scene for scene in LLFF if scene not in scenes]
    llff = scenes <= set(LLFF) or "llff" in comparison.dataset.casefold() or "paper" in comparison.presets
    sentences = {
        f"Preset {', '.join(comparison.presets)}; protocol {protocols}; {extent}.": True,
        f"It has {len(LLFF) - len(lacking)} of LLFF's {len(LLFF)} scenes, and lacks {', '.join(lacking)}.": (
            comparison.benchmark == "splatting" and llff and bool(lacking)
        ),
        f"Brackets: 95% bootstrap interval over {word}s.": max(sizes) > 1,
        f"With so few {word}s it covers less than that.": 1 < min(sizes) < FEW_ITEMS,
        "±: standard deviation over seeds.": max(seeds) > 1,
        f"*: differs from {baseline}; bold: leads every other method.": bool(tests) and baseline is not None,
        "Bold: leads every other method.": bool(tests) and baseline is None,
        f"A mark needs p < {ALPHA} in {' and '.join(tests)}.": bool(tests),
        "One seed compares these runs, and not what other seeds would give.": max(sizes) > 1 and min(seeds) == 1,
        f"One {word} and one seed allow no test, so nothing is bold.": max(sizes) == 1 == max(seeds),
        "†: too few samples to compare with figures from other counts.": any(column.too_few for column in columns),
        "‡: uses the truth, and is not ranked.": bool(comparison.oracles & set(comparison.methods_in(kind))),
        "Time and memory cover all of a method's stages, for one seed.": not comparison.study,
        "Time is for one item on one thread; memory is that of the whole comparison.": bool(comparison.study),
    }
    return " ".join([*filter(sentences.get, sentences), *comparison.notes(kind)])


def summary_table(comparison: Comparison, kind: str, baselines: Sequence[str]) -> Table:
    columns, baseline = comparison.columns_in(kind), comparison.baseline(kind, baselines)
    leaders = [column.leader(comparison.oracles) for column in columns]
    sizes = [name for name in SIZES if any(comparison.size(m, name) is not None for m in comparison.methods)]
    rows = [
        [
            Cell(
                method + "‡" * (method in comparison.oracles),
                comparison.preset_of[method] * (len(comparison.presets) > 1),
            ),
            *(_cell(column, method, baseline, leader) for column, leader in zip(columns, leaders, strict=True)),
            *(Cell("-" if (n := comparison.size(method, name)) is None else f"{n:,.0f}") for name in sizes),
            *_costs(comparison.cost(method)),
        ]
        for method in comparison.methods_in(kind)
    ]
    header = [
        Cell("Method"),
        *(_heading(each, max(len(c.items) for c in columns)) for each in columns),
        *(Cell(SIZES[name]) for name in sizes),
        Cell("Time", "s"),
        Cell("Memory", "GB"),
    ]
    return Table(f"{comparison.title}: {kind}", _caption(comparison, kind, baseline), header, rows)


def item_table(comparison: Comparison, kind: str) -> Table:
    """The table's first metric for each item, beginning where the first method does worst."""
    column = comparison.columns_in(kind)[0]
    metric, means = METRICS[column.metric], {method: values.mean(1) for method, values in column.values.items()}
    first = next(iter(means))
    rows = [
        [Cell(column.items[index]), *(Cell(number(column.metric, values[index])) for values in means.values())]
        for index in (metric.better * means[first]).argsort(kind="stable")
    ]
    caption = f"Preset {', '.join(comparison.presets)}; protocol {column.protocol}. Worst first, for {first}."
    return Table(f"{comparison.title}: {metric.label} by item", caption, [Cell("Item"), *map(Cell, means)], rows)


def published_tables() -> dict[str, Table]:
    """Figures from papers, by benchmark. They come from other data and protocols, so no run of ours joins them."""
    return {
        benchmark: Table(
            fields["title"],
            fields["source"],
            [Cell(text) for text in fields["header"]],
            [[Cell(text) for text in (method, *values.split())] for method, values in fields["rows"].items()],
        )
        for benchmark, fields in read_yaml(Path(__file__).with_name("published.yaml")).items()
    }
