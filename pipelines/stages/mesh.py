"""Turn each object's generated views into a mesh."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from viewbench.core.files import atomic_folder, copy_into
from viewbench.core.images import read_rgba
from viewbench.datasets.sixview import SixViews, list_view_folders
from viewbench.geometry.meshes import write_mesh
from viewbench.models.enhancer.settings import EnhancerSampling
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task, Workers
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import workers_for
from viewbench.trainers.fusion.cascade.settings import CascadeSettings
from viewbench.trainers.fusion.mesher import Mesher
from viewbench.trainers.fusion.settings import NeusSettings


def _mesh(mesher: Mesher, item: str, views: Path, picture: Path, out: Path) -> None:
    write_mesh(out, mesher(SixViews.read(views), item, read_rgba(picture)))


def mesh_all(folder: Path, truth: Path, mesher: Mesher, workers: Workers, work: Path) -> None:
    """From a method's views/ to its meshes/. Of the truth it reads the input pictures alone."""
    tasks = {}
    for item, views in list_view_folders(folder / "views").items():
        file = work / f"{item}.glb"
        tasks[item] = Task(partial(_mesh, mesher, item, views, truth / f"inputs/{item}.png", file), file)
    workers.finish(tasks, "meshing")
    with atomic_folder(folder / "meshes") as out:
        copy_into(work, out)


def read_mesher(stage: Stage, seed: str) -> Mesher:
    return Mesher(
        "cascade",
        stage.settings("cascade", CascadeSettings),
        stage.settings("fusion", NeusSettings),
        layout.MODELS / seed / "enhancer",
        stage.settings("enhancer.sampling", EnhancerSampling),
        int(seed),
        accelerator=stage.value("compute.accelerator"),
    )


def mesh(stage: Stage, seed: str) -> None:
    mesher, folder = read_mesher(stage, seed), layout.predictions("image_to_3d", "wonder3d", seed)
    if stage.value("mesher") == "neus":
        mesher = replace(mesher, method="neus", enhancer=None)
    work = stage.start(folder / "views", layout.TRUTH / "inputs", layout.MODELS / seed / "enhancer") / "meshes"
    mesh_all(folder, layout.TRUTH, mesher, workers_for(stage, mesher.accelerator == "cuda"), work)
