"""What `viewbench score` prints and writes."""

import json
from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.progress import say
from viewbench.eval.catalogue import METRICS
from viewbench.eval.scores import Scores
from viewbench.pipelines.commands.printing import print_table


def show(scores: Scores, as_json: bool) -> None:
    def remark(name: str) -> str:
        enough = METRICS[name].enough_samples
        return "" if enough is None else f"n = {scores.n}" + ", too few" * (scores.n < enough)

    if as_json:
        print(json.dumps(scores.to_json(), indent=1, allow_nan=False))
    else:
        rows = [
            [f"{name} {METRICS[name].arrow}", f"{value:.5g}", remark(name)] for name, value in scores.metrics.items()
        ]
        print_table(f"protocol {scores.protocol}, n = {scores.n}", rows)
    for note in scores.notes:
        say(f"note: {note}")


def check_curves(folder: Path, uncertainty: Path | None) -> None:
    if uncertainty is None:
        raise ViewbenchError("--curves needs --uncertainty")
    if any(folder.glob("sparsification.*")) or any(folder.glob("calibration.*")):
        raise ViewbenchError(f"{folder}: holds curves already; choose another folder")


def write_curves(scores: Scores, folder: Path) -> None:
    from viewbench.core.files import write_csv
    from viewbench.eval.report.figures import uncertainty_curves

    if not (curves := dict(scores.curves)):
        raise ViewbenchError("--curves needs an uncertainty metric among --metrics")
    uncertainty_curves(folder / "sparsification", {name: {"prediction": np.array(c)} for name, c in curves.items()})
    if coverage := curves.pop("coverage", None):
        levels = np.linspace(0, 1, len(coverage)).round(6)
        write_csv(folder / "calibration.csv", ("nominal", "observed"), zip(levels, coverage, strict=True))
    points = list(zip(*curves.values(), strict=True))
    write_csv(
        folder / "sparsification.csv", ("dropped", *curves), [(at / len(points), *p) for at, p in enumerate(points)]
    )
