"""Train one splatting method on one scene."""

from viewbench.core.files import atomic_folder
from viewbench.datasets.scenes.scene import read_scene
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.running import start_run
from viewbench.trainers.splats.outputs import write_splat_outputs
from viewbench.trainers.splats.settings import MethodSettings, SplatSettings
from viewbench.trainers.splats.trainer import SplatTrainer


def splat(stage: Stage, name: str, method: str, seed: str) -> None:
    settings = stage.settings("splatting.train", SplatSettings)
    variational = stage.settings(f"splatting.methods.{method}", MethodSettings).variational
    run, scene = start_run(stage, seed, layout.SCENES / name), read_scene(layout.SCENES / name)
    trainer = SplatTrainer(scene, settings, variational, run)
    trainer.fit()
    with atomic_folder(layout.predictions("splatting", method, seed, name)) as out:
        write_splat_outputs(trainer, scene, out)
