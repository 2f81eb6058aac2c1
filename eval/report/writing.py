"""Write a whole report: rows of scores and costs, tables, figures and the page."""

import csv
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from viewbench.core.errors import ViewbenchError, some, suggest
from viewbench.core.files import atomic, digest, read_record, visible_files, write_csv, write_record, write_text
from viewbench.eval.report import figures, formats, gallery, tables
from viewbench.eval.report.comparison import Comparison, compare
from viewbench.eval.report.page import Section, render_page
from viewbench.eval.report.sources import Located

DEFAULT_BASELINES = (
    "nearest",
    "input repeated",
    "nearest photo",
    "edges (sgs+)",
    "edges (sgs)",
    "hull",
    "bicubic",
    "training mean",
    "plain grid",
    "start",
    "thin-plate",
)
CURVES = ("rmse", "oracle_rmse", "mae", "oracle_mae", "coverage")
SUMMARY = (
    "method",
    "metric",
    "mean",
    "low",
    "high",
    "seed_sd",
    "baseline",
    "p",
    "leads",
    "n",
    "seeds",
    "protocol",
    "preset",
)
MANIFEST = "files.json"
FILES_OF = ("{}/", "tables/{}_", "figures/{}_", "tables/published_{}.")  # a benchmark


def file_name(text: str) -> str:
    """Safe in a path and a LaTeX label, and different for different texts."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", text).strip("-")[:60]
    return plain if plain == text else f"{plain}-{digest(text)[:4]}"


def _summary_rows(comparison: Comparison, kind: str, baselines: Sequence[str]) -> Iterator[tuple[object, ...]]:
    baseline = comparison.baseline(kind, baselines)
    for column in comparison.columns_in(kind):
        leader = column.leader(comparison.oracles)
        for method, summary in column.summaries.items():
            items, seeds = column.values[method].shape
            yield (
                method, column.metric, summary.mean, *(summary.interval or (None, None)), summary.spread, baseline,
                column.p_value(method, baseline), method == leader, column.samples or items, seeds, column.protocol,
                "+".join(comparison.presets),
            )  # fmt: skip


def _write_table(table: tables.Table, name: str, out: Path) -> None:
    write_text(out / f"tables/{name}.tex", formats.latex(table, name))
    write_text(out / f"tables/{name}.md", formats.markdown(table))


def _write_figures(comparison: Comparison, name: str, out: Path) -> dict[str, Path]:
    """Also writes the curves as CSV, for `dvc plots`. Returns the figures for the page."""
    stems, plots = {"Scores by item": out / f"figures/{name}_scores"}, out / comparison.benchmark
    headlines = [columns[0] for kind in tables.KINDS if (columns := comparison.columns_in(kind))]
    figures.item_scores(stems["Scores by item"], headlines)
    if comparison.study:
        seconds = {method: cost[0] for method in comparison.methods if (cost := comparison.cost(method))}
        figures.quality_by_time(
            stems.setdefault("Quality against time", out / f"figures/{name}_time"), headlines, seconds
        )
    if (curves := {curve: comparison.curves(curve) for curve in CURVES})["rmse"]:
        figures.uncertainty_curves(
            stems.setdefault("Sparsification and calibration", out / f"figures/{name}_sparsification"), curves
        )
        for method, curve in curves["rmse"].items():
            rows = [(at / len(curve), *(curves[c][method][at] for c in CURVES[:4])) for at in range(len(curve))]
            file = plots / f"sparsification/{file_name(comparison.dataset)}_{file_name(method)}.csv"
            write_csv(file, ("dropped", *CURVES[:4]), rows)
    several = len({each.source for each in comparison.members}) > 1
    losses = {
        run.stage + f" [{m.source}]" * several: run.curve for m in comparison.members for run in m.runs if run.curve
    }
    if losses:
        figures.training_curves(stems.setdefault("Training", out / f"figures/{name}_training"), losses)
    for stage, points in losses.items():
        file = plots / f"training/{file_name(stage.replace('@', '-'))}.csv"
        write_csv(file, ("step", "loss"), [(point["step"], point["loss"]) for point in points])
    shown = {title: Path(f"{stem}.svg") for title, stem in stems.items()}
    for each in comparison.members:
        for title, picture in each.result.figures.items():
            if (title := f"{title}: {each.result.method}") not in shown:  # the first seed's
                shown[title] = out / f"figures/{name}_{file_name(title.lower())}.jpg"
                shutil.copyfile(each.pictures / picture, shown[title])
    return shown


def _write_section(comparison: Comparison, name: str, baselines: Sequence[str], out: Path) -> Section:
    pairs = []
    for kind in filter(comparison.columns_in, tables.KINDS):
        pairs.append((tables.summary_table(comparison, kind, baselines), tables.item_table(comparison, kind)))
        _write_table(pairs[-1][0], f"{name}_{kind}", out)
        write_csv(out / f"tables/{name}_{kind}.csv", SUMMARY, _summary_rows(comparison, kind, baselines))
    if exhibits := gallery.exhibits(comparison):
        figures.sample_grid(out / f"figures/{name}_samples", gallery.sample_rows(exhibits))
    return Section(name, comparison.title, pairs, _write_figures(comparison, name, out), exhibits)


def _write_rows(located: list[Located], out: Path) -> None:
    write_csv(
        out / "results.csv",
        ("benchmark", "method", "dataset", "item", "seed", "metric", "value", "protocol"),
        (
            (r.benchmark, r.method, r.dataset, score.item, r.seed, score.metric, score.value, score.protocol)
            for r in (each.result for each in located)
            for score in r.scores
        ),
    )
    write_csv(
        out / "costs.csv",
        ("benchmark", "method", "dataset", "seed", "stage", "seconds", "peak_bytes", "hardware"),
        (
            (r.benchmark, r.method, r.dataset, r.seed, run.stage, run.seconds, run.peak_bytes, run.hardware)
            for r, runs in ((each.result, each.runs) for each in located)
            for run in runs
        ),
    )


def _keep_others(out: Path, scratch: Path, benchmarks: set[str]) -> None:
    """Carry over what the last report said of all but `benchmarks`."""
    others = set[str]()
    for name in ("results.csv", "costs.csv"):
        with (
            (out / name).open(encoding="utf-8", newline="") as old,
            (scratch / name).open(encoding="utf-8", newline="") as new,
        ):
            header, *rows = csv.reader(new)
            rows += [row for row in csv.reader(old) if row and row[0] not in (header[0], *benchmarks)]
        others |= {row[0] for row in rows} - benchmarks
        with (scratch / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *sorted(rows, key=lambda row: row[0])])
    starts = tuple(form.format(each) for each in others for form in FILES_OF)
    for name in read_record(out / MANIFEST, "report")["files"]:
        if name.startswith(starts) and (out / name).exists():
            with atomic(scratch / name) as target:
                shutil.copyfile(out / name, target)


def _publish(scratch: Path, out: Path) -> None:
    """Replace the last report's files, and no others: `out` may be the folder of a paper."""
    names = [file.relative_to(scratch).as_posix() for file in visible_files(scratch)]
    ours = set(read_record(out / MANIFEST, "report")["files"]) if (out / MANIFEST).exists() else set()
    if foreign := [name for name in names if name not in ours and (out / name).exists()]:
        raise ViewbenchError(f"{out}: the report would overwrite files that no report wrote: {some(foreign)}")
    write_record(out / MANIFEST, "report", {"files": sorted({*ours, *names})})  # right even if the rest is cut short
    for name in names:
        with atomic(out / name) as target:
            shutil.copyfile(scratch / name, target)
    for file in visible_files(out):
        if file.relative_to(out).as_posix() in ours - set(names):
            file.unlink()
    write_record(out / MANIFEST, "report", {"files": names})


def write_report(
    located: list[Located], out: Path, baselines: Sequence[str] = (), update: bool = False
) -> list[tables.Table]:
    """Returns the summary tables. In each, the first of `baselines` that it has is tested against.

    With `update`, benchmarks that `located` lacks keep their files and rows.
    """
    comparisons = compare(located)
    methods = {name for each in comparisons for m in each.methods for name in (m, m.rpartition(" [")[0]) if name}
    for name in baselines:
        if name not in methods:
            raise ViewbenchError(f"the baseline '{name}' is none of the methods; {suggest(name, sorted(methods))}")
    benchmarks = [(each.benchmark, each.study) for each in comparisons if not each.ablated]
    with tempfile.TemporaryDirectory() as folder:
        scratch, sections = Path(folder), []
        for each in comparisons:
            name = each.benchmark + f"_{each.study}" * bool(each.study)
            name += f"_{file_name(each.dataset)}" * (benchmarks.count((each.benchmark, each.study)) > 1)
            against = (each.ablated,) if each.ablated else (*baselines, *DEFAULT_BASELINES)
            sections.append(_write_section(each, name + "_ablations" * bool(each.ablated), against, scratch))
        published = {name: table for name, table in tables.published_tables().items() if (name, "") in benchmarks}
        for name, table in published.items():
            _write_table(table, f"published_{name}", scratch)
        _write_rows(located, scratch)
        if update and all((out / name).exists() for name in (MANIFEST, "results.csv", "costs.csv")):
            _keep_others(out, scratch, {each.result.benchmark for each in located})
        write_text(scratch / "index.html", render_page(sections, list(published.values())))
        _publish(scratch, out)
    return [summary for section in sections for summary, _ in section.tables]
