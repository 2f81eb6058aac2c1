"""The record of a benchmark: each method's scores by item and seed, and what each stage cost."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from viewbench.core.errors import reading
from viewbench.core.files import read_record, write_json, write_record
from viewbench.eval.catalogue import METRICS

SIZES = {
    "sh_degree": "SH degree",
    "splats": "Splats",
    "renders": "Renders",
    "parameters": "Parameters",
    "code_size": "Code",
}
OWN_RECORDS = {
    "field": "fields",
    "fields": "fields",
    "transparent": "transparent",
    "tryon": "tryon",
}  # by a word of a stage's name


def record_path(stage: str) -> Path:
    """In a workspace. The main report depends on all of outputs/runs, so another pipeline keeps its records apart."""
    own = [OWN_RECORDS[word] for word in stage.partition("@")[0].split("_") if word in OWN_RECORDS]
    return Path("outputs", *own, "runs", f"{stage}.json")


def set_size(item: str) -> int:
    """The N of the item "all:N"."""
    return int(item.removeprefix("all:"))


@dataclass(frozen=True)
class Score:
    item: str  # an object or a scene, over whose views the value is a mean; or "all:N" for a set of N pictures
    metric: str
    value: float
    protocol: str
    truth_sha256: str
    pred_sha256: str


@dataclass(frozen=True)
class Example:
    """Pictures of one prediction: by caption, files beside the results."""

    name: str
    metric: str
    value: float
    truth: dict[str, str]
    panels: dict[str, str]


@dataclass(frozen=True)
class Result:
    benchmark: str
    dataset: str
    preset: str
    method: str
    seed: int
    stages: list[str]  # those that made the predictions; "stage#part" for one of a stage's `parts`
    origin: str = ""  # a hash of what, besides its stages, tells this version of the method from another
    oracle: bool = False  # it has seen the truth, so it is shown and not ranked
    ablation_of: str = ""  # the method that it is compared with, in a table of its own
    study: str = ""  # names the tables of a comparison that stands beside the benchmark's main one
    scores: list[Score] = field(default_factory=list)
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by item, then by name
    examples: list[Example] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)  # by table
    sizes: dict[str, dict[str, int]] = field(default_factory=dict)  # of the model: by item, then by a key of SIZES
    figures: dict[str, str] = field(default_factory=dict)  # by title: pictures for the page, beside the examples'

    @property
    def sample_counts(self) -> dict[str, float]:
        sets = [score for score in self.scores if METRICS[score.metric].enough_samples]
        return {f"{score.metric}_samples": set_size(score.item) for score in sets}

    @property
    def means(self) -> dict[str, float]:
        names = dict.fromkeys(score.metric for score in self.scores)
        return {name: fmean(score.value for score in self.scores if score.metric == name) for name in names}


@dataclass(frozen=True)
class StageRun:
    stage: str
    key: str  # a hash of all that decides its result
    code: str
    data: str
    commit: str
    params: dict[str, Any]
    curve: list[dict[str, float]]  # "step", and the losses
    seconds: float
    peak_bytes: int
    hardware: str
    parts: dict[str, float] = field(default_factory=dict)  # seconds, where it makes several methods' predictions

    def write(self, path: Path) -> None:
        write_record(path, "stage-run", asdict(self))

    @classmethod
    def read(cls, path: Path) -> StageRun:
        with reading(path, "a stage's record"):
            return cls(**read_record(path, "stage-run"))


def write_results(path: Path, results: list[Result]) -> None:
    write_record(path, "results", {"results": [asdict(result) for result in results]})


def write_means(path: Path, results: Iterable[Result], name: Callable[[Result], str]) -> None:
    """For `dvc metrics`: each metric's mean over the results that have one name."""
    values: dict[str, list[float]] = defaultdict(list)
    for result in results:
        for metric, mean in result.means.items():
            values[f"{name(result)}.{metric}"].append(mean)
    write_json(path, {key: round(fmean(seeds), 6) for key, seeds in values.items()})


def read_results(path: Path) -> list[Result]:
    def result(scores: list[Any], examples: list[Any], **fields: Any) -> Result:
        return Result(**fields, scores=[Score(**s) for s in scores], examples=[Example(**e) for e in examples])

    with reading(path, "results"):
        return [result(**fields) for fields in read_record(path, "results")["results"]]
