"""The training curve of one job among a stage's many."""

from collections.abc import Mapping
from pathlib import Path

from viewbench.core.files import read_json, write_json

CURVE = "curve.json"


class Curve:
    """A run's `log`. It lies in the job's work folder, and so outlives a kill."""

    def __init__(self, work: Path) -> None:
        self.file = work / CURVE
        self.losses: dict[str, float] = read_json(self.file) if self.file.exists() else {}

    def __call__(self, step: int, losses: Mapping[str, float]) -> None:
        self.losses.setdefault(str(step), losses["loss"])
        write_json(self.file, self.losses)

    def publish(self, out: Path) -> None:
        write_json(out / CURVE, [*self.losses.values()])
