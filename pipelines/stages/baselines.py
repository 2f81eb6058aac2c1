"""The baselines of image_to_3d: the mean picture, the nearest training object, and visual hulls."""

from functools import partial
from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder
from viewbench.datasets.packed import PackedViews
from viewbench.datasets.renderings import INDEX, of_split, read_index
from viewbench.datasets.sixview import COLOUR, SixViews, list_view_folders, recorded_camera
from viewbench.datasets.truth import copy_meshes
from viewbench.geometry.cameras import CameraType
from viewbench.geometry.hull import visual_hull
from viewbench.geometry.meshes import write_mesh
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task, Workers
from viewbench.pipelines.stages.context import Stage
from viewbench.trainers.baselines import mean_views, nearest_objects


def _start(stage: Stage, *inputs: Path) -> tuple[PackedViews, dict[str, Path], CameraType]:
    stage.start(layout.PACKED / INDEX, layout.TRUTH, *inputs)
    tests = list_view_folders(layout.TRUTH / "views")
    return PackedViews.read(layout.PACKED), tests, recorded_camera(next(iter(tests.values())))


def mean(stage: Stage) -> None:
    train, tests, camera = _start(stage)
    views = mean_views(train, camera)
    with atomic_folder(layout.predictions("image_to_3d", "mean")) as out:
        for item in tests:
            views.write(out / "views" / item)


def nearest(stage: Stage) -> None:
    train, tests, camera = _start(stage, layout.SPLIT / INDEX)
    fronts = np.stack([SixViews.read(folder).pixels[COLOUR, 0] for folder in tests.values()])
    rows, renderings = nearest_objects(train, camera, fronts), of_split(read_index(layout.SPLIT)[1], "train")
    with atomic_folder(layout.predictions("image_to_3d", "nearest")) as out:
        for item, row in zip(tests, rows, strict=True):
            train.views(row).write(out / "views" / item)
        copy_meshes(zip(tests, (renderings[row] for row in rows), strict=True), out)


def _carve(folder: Path, out: Path) -> None:
    views = SixViews.read(folder)
    try:
        write_mesh(out, visual_hull(views.masks, views.cameras))
    except ViewbenchError as error:
        raise ViewbenchError(f"{folder}: {error}") from error


def carve_all(views: Path, meshes: Path, workers: Workers) -> None:
    with atomic_folder(meshes) as out:
        folders = list_view_folders(views).items()
        workers.finish({item: Task(partial(_carve, f, out / f"{item}.glb")) for item, f in folders}, "carving hulls")


def _hulls(stage: Stage, source: Path, target: Path) -> None:
    stage.start(source)
    carve_all(source, target / "meshes", Workers(stage.workers))


def hull(stage: Stage, seed: str) -> None:
    views = layout.predictions("image_to_3d", "wonder3d", seed, "views")
    _hulls(stage, views, layout.predictions("image_to_3d", "hull", seed))


def true_hull(stage: Stage) -> None:
    _hulls(stage, layout.TRUTH / "views", layout.predictions("image_to_3d", "true_hull"))
