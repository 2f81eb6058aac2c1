"""viewbench compare-meshers"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder, claim_folder, digest, remove, tree_digest
from viewbench.core.machine import core_count
from viewbench.datasets.blender.objects import Limits
from viewbench.datasets.objects import find_objects
from viewbench.eval.benchmarks import meshers
from viewbench.eval.benchmarks.common import ScoringSettings
from viewbench.eval.results import Result, StageRun, record_path, write_results
from viewbench.geometry.cameras import Axis, upright
from viewbench.pipelines import layout
from viewbench.pipelines.commands.image_to_3d import find_models
from viewbench.pipelines.commands.report import make_report
from viewbench.pipelines.costs import Meter, hardware
from viewbench.pipelines.downloads import fetch_metric_weights
from viewbench.pipelines.fanout import Workers
from viewbench.pipelines.meshers.making import Maker
from viewbench.pipelines.meshers.settings import Study
from viewbench.pipelines.stages.sample import Sampler
from viewbench.trainers.fusion.mesher import Mesher


def compare_meshers(
    meshes: Path, up: Axis, model: str | None, study: Study, mesher: Mesher, out: Path, workers: int | None
) -> None:
    if meshes.is_dir() and out.resolve().is_relative_to(meshes.resolve()):
        raise ViewbenchError(f"{out}: lies in {meshes}, where its meshes would be taken for test objects")
    objects, count, sampler, weights = find_objects(meshes), workers or core_count(), None, []
    if model is not None:
        from viewbench.models.multiview.generation import Generator, weight_digests

        source, beside = find_models(model)
        mesher, weights = replace(mesher, enhancer=mesher.enhancer or beside), weight_digests(source)
        sampler = Sampler(source, Generator.load(source).sampling({}), mesher.seed, mesher.accelerator)
    if mesher.enhancer and mesher.enlarger():
        weights.append(tree_digest(mesher.enhancer))
    lacking = {"generated": sampler is None, "enlarged": mesher.enhancer is None, "refined": mesher.enhancer is None}
    for field in ("views", "methods"):
        if field in study.model_fields_set and (names := [*filter(lacking.get, getattr(study, field))]):
            raise ViewbenchError(
                f"--{field} {names[0]} needs {'--model' if names[0] == 'generated' else 'an enhancer'}"
            )
    study = study.model_copy(update={"views": tuple(name for name in study.views if not lacking.get(name))})
    fetch_metric_weights(scoring := ScoringSettings(distribution=()))
    sections = {"meshers": study, "cascade": mesher.cascade, "fusion": mesher.neus}
    params = {name: each.model_dump(mode="json") for name, each in sections.items()}
    data = {"objects": {item: sha256 for item, (_, sha256) in objects.items()}, "up": up, "weights": weights}
    claim_folder(out, "comparison", job := {**params, **data, "seed": mesher.seed, "accelerator": mesher.accelerator})

    folder, record = out / layout.predictions("meshers"), out / record_path(meshers.STAGE)
    if not record.exists():
        sources = {item: (path, upright(up)) for item, (path, _) in objects.items()}
        pools = Workers(count, seconds=Limits().seconds), Workers(count, mesher.accelerator == "cuda")
        with Meter() as meter:
            parts = Maker(study, mesher, sampler, out / "work").make(sources, *pools, folder)
        costs = round(meter.seconds, 1), meter.peak_bytes, hardware(mesher.accelerator), parts
        StageRun(meshers.STAGE, digest(job), "", digest(data), "", params, [], *costs).write(record)
    remove(out / "work")
    dataset = meshes.resolve().stem if meshes.is_file() else meshes.resolve().name
    with atomic_folder(out / layout.scores("meshers")) as scratch:
        result = partial(Result, preset="commands", seed=mesher.seed)
        write_results(scratch / "results.json", meshers.score(folder, dataset, result, scoring, scratch / "pictures"))
    make_report([out], [], [], out / layout.REPORTS)
