"""Completed and fitted signals, as grids. What was observed is not scored."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import read_record
from viewbench.core.images import Array, to_floats
from viewbench.datasets.signals.samples import as_values, grid_of
from viewbench.datasets.signals.sets import read_arrays
from viewbench.datasets.signals.shapes import surface_of
from viewbench.datasets.signals.truth import Truth
from viewbench.eval.benchmarks import panels
from viewbench.eval.benchmarks.common import by_lot
from viewbench.eval.images.pixelwise import psnr
from viewbench.eval.meshes.surfaces import Cloud, sample
from viewbench.eval.protocols import DEFAULT, image_rules
from viewbench.eval.results import Example, Result, Score

INDEX, PROTOCOL = "index.json", "fields-v1"
NEAR = 0.06  # of the cube, which is 2 wide: so near an observed sample of a shape, nothing is scored
SHOWN = 3


@dataclass(frozen=True)
class Completion:
    """One method's grids for one task and seed."""

    study: str
    truth: str  # a path from the workspace
    method: str
    seed: int
    file: str
    sizes: dict[str, int] = field(default_factory=dict)
    curve: list[float] = field(default_factory=list)  # of the training loss
    stage: str = ""

    @property
    def part(self) -> str:
        return f"{self.study}/{self.method}/{self.seed}"


def read_completions(folder: Path) -> list[Completion]:
    listed = read_record(folder / INDEX, "completions")["completions"]
    return [Completion(**each | {"file": str(folder / each["file"])}) for each in listed]


class TrueImage:
    def __init__(self, grid: Array, seen: Array) -> None:
        self.grid, self.hidden = grid, np.ones(grid.shape[:2], bool)
        self.hidden[*((seen + 1) * grid.shape[:2] / 2).astype(int).T] = False

    def score(self, grid: Array) -> dict[str, float]:
        return {"psnr": psnr(to_floats(grid), to_floats(self.grid), image_rules(DEFAULT)[1], self.hidden)}

    def picture(self, grid: Array) -> Array:
        zoom = max(1, 96 // len(grid))
        return to_floats(grid).repeat(zoom, 0).repeat(zoom, 1)

    def given(self) -> dict[str, Array]:
        return {"input": self.picture(np.where(self.hidden[..., None], np.uint8(128), self.grid))}


class TrueShape:
    def __init__(self, grid: Array, seen: Array, surface: Array) -> None:
        self.grid, self.seen, self.cloud = grid, KDTree(seen), Cloud(surface)
        self.diagonal = float(np.linalg.norm(np.ptp(surface, axis=0)))

    def _unseen(self, points: Array) -> Array:
        far: Array = np.isinf(self.seen.query(points, distance_upper_bound=NEAR)[0])
        return far

    @cached_property
    def _scored(self) -> tuple[Array, Array]:
        return self.cloud.points[self._unseen(self.cloud.points)], self._unseen(grid_of(*self.grid.shape[:3]))

    def score(self, grid: Array) -> dict[str, float]:
        """A grid with nothing inside counts as one point, in the middle of the cube."""
        (true, voxels), mesh = self._scored, surface_of(as_values(grid[..., 0]))
        cloud = Cloud(np.zeros((1, 3))) if mesh is None else sample(mesh, len(self.cloud.points), "prediction")
        gaps = [cloud.tree.query(true)[0], self.cloud.tree.query(cloud.points[self._unseen(cloud.points)])[0]]
        scores = {"chamfer": float(np.mean([each.mean() if len(each) else 0 for each in gaps])) / self.diagonal}
        ours, theirs = (each.ravel()[voxels] < 128 for each in (grid, self.grid))
        return scores | ({"volume_iou": float((ours & theirs).sum() / (ours | theirs).sum())} if theirs.any() else {})

    def picture(self, grid: Array) -> Array:
        mesh = surface_of(as_values(grid[..., 0]))
        return np.ones((32, 192, 3)) if mesh is None else panels.mesh_strip(mesh.apply_scale(0.55), 32)

    def given(self) -> dict[str, Array]:
        return {}


def _sha256(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()


def score(completions: list[Completion], preset: str, pictures: Path) -> list[Result]:
    """The completions of one task."""
    truth, first = Truth.read(Path(completions[0].truth)), completions[0]
    items: dict[str, TrueImage | TrueShape] = {
        item: TrueImage(truth.grid[row], truth.seen[row])
        if truth.surface is None
        else TrueShape(truth.grid[row], truth.seen[row], truth.surface[row])
        for row, item in enumerate(truth.ids)
    }
    hashes = [_sha256(*each) for each in zip(truth.grid, truth.seen, strict=True)]
    regime = ", equal " + first.study.rpartition("_")[2] if "_equal_" in first.study else ""
    blank = Result("fields", truth.label + regime, preset, "", 0, [], study=first.study)

    @cache
    def true_pictures(item: str) -> dict[str, str]:
        return panels.save(pictures, items[item].given() | {"colour": items[item].picture(items[item].grid)})

    @cache
    def scored(file: str, pictured: bool) -> Result:
        grids, result = read_arrays(Path(file))["grid"], replace(blank, scores=[], examples=[], notes={})
        if grids.shape != truth.grid.shape:
            raise ViewbenchError(f"{file}: holds grids of {grids.shape}, and the truth's are {truth.grid.shape}")
        for (item, true), grid, sha256 in zip(items.items(), grids, hashes, strict=True):
            values = true.score(grid)
            result.scores.extend(
                Score(item, name, value, PROTOCOL, sha256, _sha256(grid)) for name, value in values.items()
            )
            if pictured and item in by_lot(items)[:SHOWN]:
                drawn = panels.save(pictures, {"completion": true.picture(grid)})
                result.examples.append(Example(item, *next(iter(values.items())), true_pictures(item), drawn))
        if truth.surface is not None and (grids.reshape(len(grids), -1).min(1) >= 128).any():
            result.notes["meshes"] = ["some of its shapes are empty, and count as a point in the middle"]
        return result

    return [
        replace(
            scored(each.file, each.seed == first.seed),
            method=each.method,
            seed=each.seed,
            stages=[f"{each.stage}#{each.part}"],
            sizes={"all": each.sizes},
            curves={"all": {"training_loss": each.curve}} if each.curve else {},
        )
        for each in completions
    ]
