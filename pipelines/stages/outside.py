"""Take in an outside method's predictions for one seed: copy them from its folder, or have its plug-in make them."""

from collections.abc import Callable
from pathlib import Path

from viewbench.core.files import atomic_folder, copy_into, remove
from viewbench.pipelines import layout
from viewbench.pipelines.exports import export_objects, export_scenes
from viewbench.pipelines.plugins import find_plugin
from viewbench.pipelines.sections import Outside
from viewbench.pipelines.stages.context import Stage


def _take_in(stage: Stage, benchmark: str, name: str, seed: str, export: Callable[[Path], None], *data: Path) -> None:
    method = stage.settings(f"outside.{benchmark}.{name}", Outside)
    work = stage.start(layout.FINGERPRINTS / stage.name, *data)
    with atomic_folder(layout.predictions(benchmark, "_outside", name, seed)) as out:
        if method.plugin is not None:
            remove(work / "inputs")
            export(work / "inputs")
            find_plugin(method.plugin).load()(work / "inputs", out.resolve(), int(seed), **method.options)
        else:
            copy_into(Path(method.folder or "").expanduser() / seed, out)


def outside_image_to_3d(stage: Stage, name: str, seed: str) -> None:
    size = stage.value("multiview.model.resolution")
    _take_in(
        stage, "image_to_3d", name, seed, lambda out: export_objects(Path(), size, out), layout.TRUTH, layout.SPLIT
    )


def outside_splatting(stage: Stage, name: str, seed: str) -> None:
    scenes = list(stage.value("splatting.scenes"))
    _take_in(stage, "splatting", name, seed, lambda out: export_scenes(Path(), scenes, out), layout.SCENES)
