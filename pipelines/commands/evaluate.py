"""viewbench evaluate: from a checkpoint and test meshes to a table, with no training."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder, claim_folder, digest, remove, tree_digest
from viewbench.core.machine import core_count
from viewbench.datasets.blender.environment import blender_environment
from viewbench.datasets.blender.objects import Limits, Quality, render_object
from viewbench.datasets.objects import find_objects
from viewbench.datasets.renderings import Rendering
from viewbench.datasets.rotations import read_rotations
from viewbench.datasets.sixview import COLOUR, SixViews, list_view_folders
from viewbench.datasets.truth import write_truth
from viewbench.eval.benchmarks import image_to_3d
from viewbench.eval.benchmarks.common import Entry, ScoringSettings
from viewbench.eval.protocols import image_rules, mesh_rules
from viewbench.eval.results import Result, write_results
from viewbench.geometry.cameras import Axis, CameraType, upright
from viewbench.models.settings import MultiViewSettings, SamplingSettings
from viewbench.pipelines import layout
from viewbench.pipelines.commands.report import make_report
from viewbench.pipelines.downloads import fetch_metric_weights
from viewbench.pipelines.fanout import Task, Workers
from viewbench.pipelines.stages.baselines import carve_all
from viewbench.pipelines.stages.mesh import mesh_all
from viewbench.pipelines.stages.sample import Sampler
from viewbench.trainers.baselines import repeated_input
from viewbench.trainers.fusion.mesher import Mesher, Method


@dataclass(frozen=True)
class Evaluation:
    checkpoint: str
    base: str | None
    label: str
    up: Axis
    camera: CameraType
    crop: int | None  # of 256; None is the model's own, and 0 is none
    sampling: dict[str, float]  # what differs from the model's usual settings
    method: Method
    mesh_steps: int | None
    enhancer: str | None
    seed: int
    accelerator: Literal["cpu", "cuda"]


def _inspect(plan: Evaluation) -> tuple[MultiViewSettings, SamplingSettings, list[str]]:
    """Load the model once, so that a bad one is named before any rendering. Also returns hashes of its weights."""
    from viewbench.models.multiview.generation import Generator, weight_digests
    from viewbench.trainers.harness import Run

    generator = Generator.load(plan.checkpoint, plan.base, Run(accelerator=plan.accelerator).device.type)
    model = generator.models[0]
    if plan.camera == "perspective" and (cause := model.settings.against_perspective(model.vae is not None)):
        raise ViewbenchError(f"--camera is perspective, {cause}")
    return model.settings, generator.sampling(plan.sampling), weight_digests(plan.checkpoint)


def evaluate(
    plan: Evaluation, meshes: Path, rotations: Path | None, protocol: str, out: Path, workers: int | None
) -> None:
    if meshes.is_dir() and out.resolve().is_relative_to(meshes.resolve()):
        raise ViewbenchError(f"{out}: lies in {meshes}, where its meshes would be taken for test objects")
    objects, count, gpu = find_objects(meshes), workers or core_count(), plan.accelerator == "cuda"
    turns = read_rotations(rotations, objects) if rotations else dict.fromkeys(objects, np.eye(3))
    scoring = ScoringSettings(image_protocol=protocol, mesh_protocol=protocol, distribution=())
    image_rules(protocol), mesh_rules(protocol)  # each refuses a protocol that lacks it
    fetch_metric_weights(scoring)
    model, sampling, weights = _inspect(plan)
    enhancer = Path(plan.enhancer) if plan.enhancer else None
    mesher = Mesher(plan.method, enhancer=enhancer, seed=plan.seed, accelerator=plan.accelerator)
    mesher = mesher.with_steps(plan.mesh_steps)
    if enhancer and mesher.enlarger():
        weights.append(tree_digest(enhancer))
    tests = {item: [sha256, turns[item].round(9).tolist()] for item, (_, sha256) in objects.items()}
    claim_folder(
        out, "evaluation", asdict(plan) | {"sampling": sampling.model_dump(), "weights": weights, "objects": tests}
    )

    def folder(name: str) -> Path:
        return out / layout.predictions("image_to_3d", name)

    truth, work = out / layout.TRUTH, out / "work"
    if not truth.exists():
        # As in the paper: at twice the size, from which the input is cropped and the truth is shrunk.
        quality, tasks = Quality(resolution=2 * model.resolution), {}
        for item, (path, _) in objects.items():
            place, rotation = work / "renders" / digest(item), turns[item] @ upright(plan.up)
            tasks[item] = Task(partial(render_object, path, place, quality, plan.camera, rotation), place)
        blender_environment()
        Workers(count, seconds=Limits().seconds).finish(tasks, "rendering")
        with atomic_folder(truth) as scratch:
            renderings = {
                item: Rendering(item, "test", plan.camera, "", str(task.result)) for item, task in tasks.items()
            }
            write_truth(renderings, model.resolution, scratch)
    if not (folder("model") / "views").exists():
        fill = model.fill if plan.crop is None else plan.crop / 256 or None
        sampler = Sampler(plan.checkpoint, sampling, plan.seed, plan.accelerator, fill, plan.base)
        sampler.sample_all(truth, Workers(count, gpu), work / "views", folder("model") / "views")
    if not (folder("model") / "meshes").exists():
        mesh_all(folder("model"), truth, mesher, Workers(count, gpu), work / "meshes")
    with atomic_folder(folder("input") / "views") as scratch:
        for item, views in list_view_folders(truth / "views").items():
            repeated_input(SixViews.read(views).pixels[COLOUR, 0], plan.camera).write(scratch / item)
    for source, name in ((folder("model"), "hull"), (folder("input"), "input"), (truth, "true_hull")):
        if not (folder(name) / "meshes").exists():
            carve_all(source / "views", folder(name) / "meshes", Workers(count))

    dataset = meshes.resolve().stem if meshes.is_file() else meshes.resolve().name
    result = partial(Result, "image_to_3d", dataset, "evaluate", seed=plan.seed, stages=[])
    origin = digest(weights, sampling.model_dump(), plan.crop, plan.method, plan.mesh_steps)
    entries = [
        Entry(result(method=plan.label, origin=origin), folder("model")),
        Entry(result(method=f"hull ({plan.label})", origin=origin), folder("hull")),
        Entry(result(method="input repeated"), folder("input")),
        Entry(result(method="hull (true views)", oracle=True), folder("true_hull")),
        Entry(result(method="true views", oracle=True), truth),
    ]
    with atomic_folder(out / layout.scores("image_to_3d")) as scratch:
        image_to_3d.score(entries, truth, scoring, scratch / "pictures")
        write_results(scratch / "results.json", [entry.result for entry in entries])
    remove(work)
    make_report([out], [], [], out / layout.REPORTS)
