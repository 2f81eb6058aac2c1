"""Render a transparent scene or read the user's, and set its truth apart."""

from pathlib import Path

from viewbench.core.files import atomic_folder, write_json
from viewbench.datasets.scenes.reading import read_scene
from viewbench.datasets.scenes.scene import write_pictures
from viewbench.datasets.transparent.scenes import Rendering, render_scene
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.transparent.settings import Source
from viewbench.trainers.baselines import nearest_photos
from viewbench.trainers.transparent.bounds import Bounds


def transparent_scene(stage: Stage, name: str) -> None:
    source = stage.settings(f"transparent.scenes.{name}", Source)
    rendering = stage.settings("transparent.rendering", Rendering)
    work = stage.start(layout.FINGERPRINTS / f"transparent_scene@{name}")
    capture = work / "capture" if source.folder is None else Path(source.folder).expanduser()
    with atomic_folder(layout.TRANSPARENT_SCENES / name) as out:
        if source.generate is not None:
            render_scene(source.generate, rendering, stage.workers, capture, out / "truth")
        scene = read_scene(capture, max_width=None if source.generate else source.width)
        bounds = Bounds.of(capture, [view.camera for view in scene.train], source.centre, source.radius)
        scene.write(out / "capture")
        write_json(out / "bounds.json", {"centre": bounds.centre.tolist(), "radius": bounds.radius})
        write_pictures(scene.test, out / "truth/test")
        write_pictures(nearest_photos(scene), out / "nearest/test/pred")
