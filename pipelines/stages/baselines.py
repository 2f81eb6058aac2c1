"""The baselines of image_to_3d: the mean picture, the nearest training object, and visual hulls."""

import shutil
from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder
from viewbench.core.progress import progress
from viewbench.datasets.packed import PackedViews
from viewbench.datasets.sixview import COLOUR, SixViews, list_view_folders
from viewbench.geometry.hull import visual_hull
from viewbench.geometry.meshes import write_mesh
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.trainers.baselines import mean_views, nearest_objects


def mean(stage: Stage) -> None:
    stage.start(layout.PACKED, layout.TRUTH)
    views = mean_views(PackedViews.read(layout.PACKED))
    with atomic_folder(layout.predictions("image_to_3d", "mean")) as out:
        for item in list_view_folders(layout.TRUTH / "views"):
            views.write(out / "views" / item)


def nearest(stage: Stage) -> None:
    stage.start(layout.PACKED, layout.TRUTH)
    train, tests = PackedViews.read(layout.PACKED), list_view_folders(layout.TRUTH / "views")
    fronts = np.stack([SixViews.read(folder).pixels[COLOUR, 0] for folder in tests.values()])
    with atomic_folder(layout.predictions("image_to_3d", "nearest")) as out:
        for item, index in zip(tests, nearest_objects(train, fronts), strict=True):
            SixViews(train.pixels[index]).write(out / "views" / item)
            (out / "meshes" / item).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(layout.RENDERS / train.ids[index] / "mesh.glb", out / f"meshes/{item}.glb")


def _hulls(stage: Stage, source: Path, target: Path) -> None:
    stage.start(source)
    with atomic_folder(target) as out:
        for item, folder in progress(list_view_folders(source).items(), "carving hulls"):
            views = SixViews.read(folder)
            try:
                write_mesh(out / f"meshes/{item}.glb", visual_hull(views.masks, views.cameras))
            except ViewbenchError as error:
                raise ViewbenchError(f"{folder}: {error}") from error


def hull(stage: Stage, seed: str) -> None:
    views = layout.predictions("image_to_3d", "wonder3d", seed, "views")
    _hulls(stage, views, layout.predictions("image_to_3d", "hull", seed))


def true_hull(stage: Stage) -> None:
    _hulls(stage, layout.TRUTH / "views", layout.predictions("image_to_3d", "true_hull"))
