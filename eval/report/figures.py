"""Figures: curves and scores as vectors, and grids of samples."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from viewbench.core.images import Array
from viewbench.core.seeds import rng
from viewbench.eval.catalogue import METRICS
from viewbench.eval.images.uncertainty import TRIVIAL_MAPS
from viewbench.eval.report.comparison import Column

STYLE = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "axes.formatter.use_mathtext": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "viewbench",
}
NO_DATES = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}


@contextmanager
def _figure(stem: Path, width: float, height: float, suffixes: tuple[str, ...] = (".pdf", ".svg")) -> Iterator[Figure]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield (figure := Figure((width, height), layout="constrained"))
        stem.parent.mkdir(parents=True, exist_ok=True)
        for suffix in suffixes:
            figure.savefig(f"{stem}{suffix}", metadata=NO_DATES[suffix], dpi=100)


def _legend(axes: Axes, figure: Figure) -> None:
    lines = [line for line in axes.lines if line.get_gid()]
    figure.legend(lines, [line.get_gid() or "" for line in lines], loc="outside right upper", frameon=False, fontsize=8)


def uncertainty_curves(stem: Path, curves: Mapping[str, Mapping[str, Array]]) -> None:
    """Sparsification by RMSE and MAE, and calibration if there is any. `curves` is by name, then by method.

    Trivial maps are drawn for the first method alone.
    """
    calibrated = bool(curves.get("coverage"))
    first, methods = next(iter(curves["rmse"])), curves["rmse"]
    trivial = {f"{name} ({method})" for name in TRIVIAL_MAPS for method in methods if method != first}
    colours = {method: f"C{index}" for index, method in enumerate(m for m in methods if m not in trivial)}
    with _figure(stem, 3.4 * (2 + calibrated) + 1.2, 2.9) as figure:
        panels = figure.subplots(1, 2 + calibrated)
        for axes, error in zip(panels, ("rmse", "mae"), strict=False):
            oracles: list[Array] = []
            for method in colours:
                curve = curves[error][method]
                dropped, oracle = np.arange(len(curve)) / len(curve), curves[f"oracle_{error}"][method]
                axes.plot(dropped, curve, color=colours[method], gid=method)
                if not any(np.allclose(oracle, seen) for seen in oracles):  # trivial maps share their method's
                    oracles.append(oracle)
                    axes.plot(dropped, oracle, ":", color=colours[method], linewidth=0.8)
            axes.plot([], [], ":", color="grey", gid="oracles")
            axes.set(xlabel="Share of pixels dropped", ylabel=f"{error.upper()} of the rest", ylim=(0, None))
        _legend(panels[0], figure)
        if calibrated:
            panels[2].plot([0, 1], [0, 1], ":", color="grey")
            for method, coverage in curves["coverage"].items():
                panels[2].plot(np.linspace(0, 1, len(coverage)), coverage, color=colours[method])
            panels[2].set(xlabel="Nominal coverage", ylabel="Observed coverage")


def training_curves(stem: Path, curves: Mapping[str, list[dict[str, float]]]) -> None:
    with _figure(stem, 8, max(2.9, 0.2 * len(curves))) as figure:
        axes = figure.subplots()
        for stage, curve in curves.items():
            axes.plot([point["step"] for point in curve], [point["loss"] for point in curve], gid=stage)
        axes.set(xlabel="Step", ylabel="Training loss", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
        _legend(axes, figure)


def item_scores(stem: Path, columns: list[Column]) -> None:
    """Each item as a dot, under each method's mean and interval."""
    with _figure(stem, 4.2 * len(columns), 1.1 + 0.4 * max(len(column.values) for column in columns)) as figure:
        for axes, column in zip(figure.subplots(1, len(columns), squeeze=False)[0], columns, strict=True):
            jitter = rng("jitter").uniform(-0.25, 0.25, len(column.items))
            for row, (method, summary) in enumerate(column.summaries.items()):
                axes.plot(column.values[method].mean(1), row + jitter, ".", color=f"C{row}", alpha=0.4)
                axes.plot(summary.mean, row, "k|", markersize=12)
                if summary.interval:
                    axes.plot(summary.interval, (row, row), "k")
            axes.set_yticks(range(len(column.values)), list(column.values))
            metric = METRICS[column.metric]
            axes.set(xlabel=f"{metric.label} {metric.arrow}", ylim=(len(column.values) - 0.5, -0.5))


def quality_by_time(stem: Path, columns: list[Column], seconds: Mapping[str, float]) -> None:
    """Each method's mean, with its spread over the seeds."""
    styles = {method: {"color": f"C{k % 10}", "marker": "os^D"[k // 10 % 4]} for k, method in enumerate(seconds)}
    with _figure(stem, 4.2 * len(columns) + 1.8, max(3.2, 0.19 * len(seconds))) as figure:
        for axes, column in zip(figure.subplots(1, len(columns), squeeze=False)[0], columns, strict=True):
            for method in (each for each in seconds if each in column.summaries):
                summary, time = column.summaries[method], max(seconds[method], 1e-5)
                axes.errorbar(time, summary.mean, summary.spread, **styles[method]).lines[0].set_gid(method)
            metric = METRICS[column.metric]
            axes.set(xlabel="Seconds for one item", ylabel=f"{metric.label} {metric.arrow}", xscale="log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] == "3" else "")
        _legend(axes, figure)


def sample_grid(stem: Path, rows: list[dict[str, Path]]) -> None:
    """A row for each example, and a column for each caption."""
    pictures = [{caption: np.asarray(Image.open(path)) for caption, path in row.items()} for row in rows]
    widths = {caption: p.shape[1] / p.shape[0] for row in pictures for caption, p in row.items()}
    height = min(13 / sum(widths.values()), 1.6)
    with _figure(stem, height * sum(widths.values()) + 0.3, height * len(rows) + 0.5, (".png",)) as figure:
        grid = figure.subplots(len(rows), len(widths), squeeze=False, width_ratios=list(widths.values()))
        for (row, column), axes in np.ndenumerate(grid):
            caption = list(widths)[column]
            axes.set_axis_off()
            axes.set_title(caption if row == 0 else "", fontsize=9)
            if caption in pictures[row]:
                axes.imshow(pictures[row][caption])
