"""What scoring returns, and how predictions are matched to the truth."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from viewbench.core.errors import ViewbenchError, some, suggest
from viewbench.core.files import list_items
from viewbench.eval.catalogue import METRICS

Source = str | Path | Mapping[str, Path]
"""A file, a folder, or files by id."""


@dataclass
class Scores:
    protocol: str
    items: list[dict[str, Any]] = field(default_factory=list)  # "id", a value for each metric, and the inputs' hashes
    metrics: dict[str, float] = field(default_factory=dict)  # means over the items, and metrics of the whole set
    curves: dict[str, list[float]] = field(default_factory=dict)  # means over the items
    notes: list[str] = field(default_factory=list)

    @property
    def n(self) -> int:
        return len(self.items)

    def average(self, names: Iterable[str]) -> None:
        for name in names:
            if values := [item[name] for item in self.items if name in item]:
                self.metrics[name] = fmean(values)

    def to_json(self) -> dict[str, Any]:
        metrics = dict(self.metrics)
        for name in self.metrics:
            if (enough := METRICS[name].enough_samples) is not None:
                metrics |= {f"{name}_samples": self.n, f"{name}_too_few": self.n < enough}
            elif (count := sum(name in item for item in self.items)) < self.n:
                metrics[f"{name}_samples"] = count
        return {"protocol": self.protocol, "n": self.n, "metrics": metrics, "items": self.items}


def choose(names: Iterable[str] | str, known: Collection[str]) -> list[str]:
    """Metric names from a list, or from text with commas."""
    words = names.replace(",", " ").split() if isinstance(names, str) else names
    chosen = list(dict.fromkeys(word.lower() for word in words))
    if not chosen:
        raise ViewbenchError(f"no metric is named; choose from: {', '.join(known)}")
    for name in chosen:
        if name not in known:
            raise ViewbenchError(f"unknown metric '{name}'; {suggest(name, known)}")
    return chosen


def files_of(source: Source, suffixes: Collection[str]) -> dict[str, Path]:
    if not isinstance(source, Mapping):
        return list_items(Path(source), suffixes)
    if not source:
        raise ViewbenchError("there is nothing to score: the mapping of files is empty")
    return {item: Path(path) for item, path in source.items()}


def match(
    source: Source, truths: Mapping[str, Path], suffixes: Collection[str], what: str, notes: list[str]
) -> dict[str, Path]:
    """The file of `source` for each true item. A single file is matched to a single truth whatever its name."""
    files = files_of(source, suffixes)
    if not isinstance(source, Mapping) and Path(source).is_file() and len(truths) == 1:
        return dict.fromkeys(truths, Path(source))
    if missing := [item for item in truths if item not in files]:
        place = "" if isinstance(source, Mapping) else f"{source}: "
        raise ViewbenchError(f"{place}no {what} for {len(missing)} of {len(truths)} items: {some(missing)}")
    if extra := [item for item in files if item not in truths]:
        notes.append(f"not scored, as there is no truth for them: {len(extra)} {what} files ({some(extra)})")
    return {item: files[item] for item in truths}
