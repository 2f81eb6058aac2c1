"""Finish one splatting method on one scene, and predict its test views."""

from viewbench.core.files import atomic_folder
from viewbench.datasets.scenes.reading import read_scene
from viewbench.models.splat_files import read_ply
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.running import start_run
from viewbench.trainers.splats.methods import finish
from viewbench.trainers.splats.outputs import write_splat_outputs
from viewbench.trainers.splats.settings import KINDS, SplatSettings, Start


def splat(stage: Stage, name: str, method: str, seed: str) -> None:
    settings, path = stage.settings("splatting.train", SplatSettings), f"splatting.methods.{method}"
    own = stage.settings(path, KINDS[stage.value(path)["kind"]])
    start = Start(**stage.value("splatting.starts")[own.start])
    file = layout.STARTS / name / seed / own.start / "splats.ply"
    run, scene = start_run(stage, seed, layout.SCENES / name, file), read_scene(layout.SCENES / name, max_width=None)
    model = finish(own, read_ply(file), scene, settings, start, run)
    with run.reproducibly(), atomic_folder(layout.predictions("splatting", method, seed, name)) as out:
        write_splat_outputs(model, scene, out)
