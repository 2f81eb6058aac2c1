"""What the benchmarks share: their settings, the methods that enter them, and the step from views to items."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import field_validator

from viewbench.core.files import digest
from viewbench.core.seeds import unit_hash
from viewbench.core.settings import Settings
from viewbench.eval import protocols
from viewbench.eval.catalogue import METRICS
from viewbench.eval.images.scoring import NETWORKS
from viewbench.eval.meshes.alignment import Frame
from viewbench.eval.results import Result, Score
from viewbench.eval.scores import Scores, choose

DRAWN_SHOWN, WORST_SHOWN = 6, 10


class ScoringSettings(Settings):
    image_protocol: str = protocols.DEFAULT
    mesh_protocol: str = protocols.DEFAULT
    align: bool = False
    distribution: tuple[str, ...] = ("fid_torchvision",)

    @field_validator("distribution")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(choose(names, NETWORKS)) if names else ()


@dataclass(frozen=True)
class Entry:
    """A folder of predictions, and the result that its scores go into. Entries may share a folder."""

    result: Result
    folder: Path
    frame: Frame = field(default_factory=Frame)


def rows(scores: Scores, item_of: Mapping[str, str], rename: Mapping[str, str] | None = None) -> list[Score]:
    """One score for each item and metric: the mean over the item's files."""

    def score(item: str, name: str, value: float, files: list[dict[str, Any]]) -> Score:
        truth = digest([each["truth_sha256"] for each in files])
        prediction = digest([(each["pred_sha256"], each.get("uncertainty_sha256")) for each in files])
        return Score(item, (rename or {}).get(name, name), value, scores.protocol, truth, prediction)

    groups: dict[str, list[dict[str, Any]]] = {}
    for each in scores.items:
        groups.setdefault(item_of[each["id"]], []).append(each)
    found = []
    for name, overall in scores.metrics.items():
        if METRICS[name].enough_samples is not None:
            found.append(score(f"all:{scores.n}", name, overall, scores.items))
        else:
            having = {item: files for item, files in groups.items() if name in files[0]}
            found += [score(item, name, fmean(f[name] for f in files), files) for item, files in having.items()]
    return found


def by_lot(names: Iterable[str]) -> list[str]:
    return sorted(sorted(names, key=lambda name: unit_hash("example", name))[:DRAWN_SHOWN])


def shown(quality: Iterable[tuple[str, float]]) -> list[str]:
    """The examples to picture: some drawn by lot, and the worst."""
    values = dict(quality)
    return sorted({*by_lot(values), *sorted(values, key=values.__getitem__)[:WORST_SHOWN]})
