"""Settle the splits: drop each object that has the shape of one that is held out."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from trimesh import Trimesh

from viewbench.core.files import atomic, atomic_folder, read_json, write_csv, write_json
from viewbench.core.images import Array
from viewbench.core.progress import say
from viewbench.datasets.objects import check_splits
from viewbench.datasets.renderings import INDEX, MESH, Rendering, first_of_each, read_index, write_index
from viewbench.eval.meshes.duplicates import SIGNATURE_SIZE, candidates, shape_distance, signature
from viewbench.geometry.mesh_files import read_mesh
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import make_parts, workers_for


def _mesh(rendering: Rendering) -> Trimesh | None:
    with rendering.files() as folder:
        return read_mesh(folder / MESH) if (folder / MESH).is_file() else None


def _sign(renderings: list[Rendering], out: Path) -> None:
    rows = [np.full(SIGNATURE_SIZE, np.nan) if m is None else signature(m) for m in map(_mesh, renderings)]
    with atomic(out) as scratch:
        np.save(scratch, rows)


def _find_twin(rendering: Rendering, others: list[Rendering], distance: float, out: Path) -> None:
    def twins() -> Iterator[tuple[str, float]]:
        mesh = _mesh(rendering)
        for other in others:
            theirs = _mesh(other)
            assert mesh is not None and theirs is not None  # noqa: PT018
            if (gap := shape_distance(mesh, theirs, distance)) <= distance:
                yield other.id, round(gap, 5)

    write_json(out, next(twins(), None))


def _suspects(objects: list[Rendering], signatures: Array, distance: float) -> Iterator[tuple[int, list[Rendering]]]:
    """A test object is never dropped, and a validation object only for a test one."""
    splits, signed = np.array([each.split for each in objects]), np.isfinite(signatures[:, 0])
    for split, kept in (("train", ["validation", "test"]), ("validation", ["test"])):
        rows, known = np.flatnonzero(signed & (splits == split)), np.flatnonzero(signed & np.isin(splits, kept))
        if len(rows) and len(known):
            for row, found in candidates(signatures[rows], signatures[known], distance):
                yield rows[row], [objects[index] for index in known[found]]


def _duplicates(stage: Stage, objects: list[Rendering], distance: float) -> dict[str, tuple[str, float]]:
    parts = make_parts(stage, len(objects), lambda rows: partial(_sign, [objects[r] for r in rows]), "measuring shapes")
    signatures, tasks = np.concatenate([np.load(part) for part in parts]), {}
    if unsigned := np.isnan(signatures[:, 0]).sum():
        say(f"{unsigned} objects have no {MESH}, so their shapes cannot be checked for duplicates")
    for row, others in _suspects(objects, signatures, distance):
        file = stage.work / f"{row}.json"
        tasks[objects[row].id] = Task(partial(_find_twin, objects[row], others, distance, file), file)
    workers_for(stage).finish(tasks, "comparing shapes")
    return {item: twin for item, task in tasks.items() if task.result and (twin := read_json(task.result))}


def split(stage: Stage) -> None:
    distance = stage.value("objects.duplicate_distance")
    stage.start(layout.RENDERS / INDEX)
    dataset, renderings = read_index(layout.RENDERS)
    objects = first_of_each(renderings)
    twins = _duplicates(stage, list(objects.values()), distance) if distance else {}
    kept = [each for each in renderings if each.id not in twins]
    check_splits(dataset, [each.split for each in kept], "without the duplicates of held-out objects")
    with atomic_folder(layout.SPLIT) as out:
        rows = [(item, objects[item].split, twin, objects[twin].split, gap) for item, (twin, gap) in twins.items()]
        write_csv(out / "duplicates.csv", ("dropped", "split", "duplicate_of", "its_split", "distance"), rows)
        write_index(out, dataset, kept)
    if twins:
        say(f"{len(twins)} objects duplicate held-out ones, and are dropped: see {layout.SPLIT / 'duplicates.csv'}")
