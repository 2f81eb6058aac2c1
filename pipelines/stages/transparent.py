"""NU-NeRF's two stages and their controls, for one scene. Each method and seed takes one thread."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from viewbench.core.files import atomic_folder, link_tree, read_json, write_json
from viewbench.datasets.scenes.reading import read_scene
from viewbench.geometry.mesh_files import read_mesh
from viewbench.models.transparent.settings import Interface, Networks
from viewbench.pipelines import layout
from viewbench.pipelines.curves import Curve
from viewbench.pipelines.fanout import Task
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import workers_for
from viewbench.pipelines.transparent.settings import InnerMethod, Variants
from viewbench.trainers.transparent.bounds import Bounds
from viewbench.trainers.transparent.settings import OuterSchedule

if TYPE_CHECKING:
    from viewbench.trainers.harness import Run

type Rest = Callable[[], None] | None  # of a job: what is not timed
type Job = Callable[[Run, Path], Rest]


def _outer(scene: Path, networks: Networks, schedule: OuterSchedule, run: Run, out: Path) -> None:
    from viewbench.trainers.transparent.outputs import run_outer

    stored = read_json(scene / "bounds.json")
    bounds = Bounds(np.array(stored["centre"]), stored["radius"])
    run_outer(read_scene(scene / "capture", max_width=None), bounds, networks, schedule, run, out)


def _inner(scene: Path, outers: Path, interface: Interface, method: InnerMethod, run: Run, out: Path) -> Rest:
    from viewbench.trainers.transparent.outputs import relight, run_inner

    shell = read_mesh(scene / "truth/outer.glb") if method.true_shell else None
    views, stage_1 = read_scene(scene / "capture", max_width=None), outers / method.outer / str(run.seed)
    parts = run_inner(views, stage_1, interface, method, run, out, shell)
    return partial(relight, parts, views, run.threads, out) if method.relight else None


def _run(job: Job, seed: int, accelerator: str, checkpoint_seconds: float, work: Path) -> None:
    from viewbench.trainers.harness import Run

    curve, start = Curve(work), time.perf_counter()
    run = Run(work.parent.name, seed, 1, accelerator, work / "checkpoint.pt", checkpoint_seconds, curve, False)
    with atomic_folder(work / "out") as out:
        rest, seconds = job(run, out), time.perf_counter() - start
        if rest is not None:
            rest()
        curve.publish(out)
    write_json(work / "seconds.json", seconds)


def _run_all(stage: Stage, jobs: Mapping[str, Job], out: Path, *inputs: Path) -> None:
    seeds, accelerator = stage.value("transparent.seeds"), stage.value("compute.accelerator")
    work, tasks = stage.start(*inputs), {}
    for (name, job), seed in product(jobs.items(), seeds):
        run = partial(_run, job, seed, accelerator, stage.machine.checkpoint_seconds, own := work / name / str(seed))
        tasks[f"{name}/{seed}"] = Task(run, own / "seconds.json")
    workers_for(stage, accelerator == "cuda").finish(tasks, stage.name)
    with atomic_folder(out) as folder:
        for part in tasks:
            link_tree(work / part / "out", folder / part)
            stage.parts[part] = read_json(work / part / "seconds.json")


def transparent_outer(stage: Stage, name: str) -> None:
    networks, scene = stage.settings("transparent.networks", Networks), layout.TRANSPARENT_SCENES / name
    methods = stage.settings("transparent.outer", Variants).resolved(OuterSchedule, "transparent.outer")
    jobs = {label: partial(_outer, scene, networks, schedule) for label, schedule in methods.items()}
    _run_all(stage, jobs, layout.predictions("transparent", "outer", name), scene)


def transparent_inner(stage: Stage, name: str) -> None:
    interface, scene = stage.value(f"transparent.scenes.{name}.interface"), layout.TRANSPARENT_SCENES / name
    methods = stage.settings("transparent.inner", Variants).resolved(InnerMethod, "transparent.inner")
    outers, known = layout.predictions("transparent", "outer", name), (scene / "truth/outer.glb").exists()
    jobs = {
        label: partial(_inner, scene, outers, interface, method)
        for label, method in methods.items()
        if known or not method.true_shell
    }
    _run_all(stage, jobs, layout.predictions("transparent", "inner", name), scene, outers)
