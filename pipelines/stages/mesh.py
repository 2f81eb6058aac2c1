"""Fuse each object's generated views into a mesh."""

from functools import partial
from pathlib import Path

from viewbench.core.files import atomic_folder, copy_into
from viewbench.datasets.sixview import SixViews, list_view_folders
from viewbench.geometry.meshes import write_mesh
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task, Workers
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import workers_for
from viewbench.trainers.fusion.settings import NeusSettings


def _fuse(item: str, views: Path, out: Path, settings: NeusSettings, seed: int, accelerator: str) -> None:
    from viewbench.trainers.fusion.neus import fuse
    from viewbench.trainers.harness import Run

    write_mesh(out, fuse(SixViews.read(views), settings, Run(item, seed, 1, accelerator, show_progress=False)))


def mesh_all(folder: Path, settings: NeusSettings, seed: int, accelerator: str, workers: Workers, work: Path) -> None:
    """From a method's views/ to its meshes/."""
    tasks = {}
    for item, views in list_view_folders(folder / "views").items():
        file = work / f"{item}.glb"
        tasks[item] = Task(partial(_fuse, item, views, file, settings, seed, accelerator), file)
    workers.finish(tasks, "meshing")
    with atomic_folder(folder / "meshes") as out:
        copy_into(work, out)


def mesh(stage: Stage, seed: str) -> None:
    settings, accelerator = stage.settings("fusion", NeusSettings), stage.value("compute.accelerator")
    folder = layout.predictions("image_to_3d", "wonder3d", seed)
    work = stage.start(folder / "views") / "meshes"
    mesh_all(folder, settings, int(seed), accelerator, workers_for(stage, accelerator == "cuda"), work)
