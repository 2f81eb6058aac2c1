"""Train plain 3DGS on one scene, for the methods that start from it."""

from viewbench.core.files import atomic_folder
from viewbench.datasets.scenes.reading import read_scene
from viewbench.models.splat_files import write_ply
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.running import start_run
from viewbench.trainers.splats.plain import train_splats
from viewbench.trainers.splats.settings import SplatSettings, Start


def splat_start(stage: Stage, name: str, start: str, seed: str) -> None:
    settings = stage.settings("splatting.train", SplatSettings), stage.settings(f"splatting.starts.{start}", Start)
    run = start_run(stage, seed, layout.SCENES / name)
    splats = train_splats(read_scene(layout.SCENES / name, max_width=None), *settings, run)
    with atomic_folder(layout.STARTS / name / seed / start) as out:
        write_ply(splats, out / "splats.ply")
