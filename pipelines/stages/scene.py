"""Render the generated scene or read the user's, and store it as every method gets it."""

from pathlib import Path

from viewbench.core.files import atomic_folder
from viewbench.datasets.blender.tabletop import TabletopSettings, render_tabletop
from viewbench.datasets.scenes.reading import read_scene
from viewbench.datasets.scenes.scene import write_pictures
from viewbench.pipelines import layout
from viewbench.pipelines.sections import Photos
from viewbench.pipelines.stages.context import Stage
from viewbench.trainers.baselines import nearest_photos


def scene(stage: Stage, name: str) -> None:
    source, photos = stage.value(f"splatting.scenes.{name}"), stage.settings("splatting.photos", Photos)
    tabletop = stage.settings("splatting.tabletop", TabletopSettings)
    work = stage.start(layout.FINGERPRINTS / f"scene@{name}")
    if source is None:
        source = work / "tabletop"
        render_tabletop(source, tabletop, photos.holdout, stage.workers)
    loaded = read_scene(
        Path(source).expanduser(), photos.downscale, photos.holdout, photos.max_width, photos.validation
    )
    with atomic_folder(layout.SCENES / name) as out:
        loaded.write(out)
        write_pictures(loaded.test, out / "truth")
    with atomic_folder(layout.predictions("splatting", "_nearest", name)) as out:
        write_pictures(nearest_photos(loaded), out / "test/pred")
