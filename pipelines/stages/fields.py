"""Run every method of the neural fields benchmark, for every seed."""

from collections import defaultdict
from functools import partial

from viewbench.datasets.signals.sets import SignalSet
from viewbench.datasets.signals.truth import Truth
from viewbench.pipelines import layout
from viewbench.pipelines.field_study.completing import complete_by_baselines, complete_by_methods
from viewbench.pipelines.field_study.fitting import REGIMES, fit_by_backbone, fit_by_baseline
from viewbench.pipelines.field_study.settings import Single, methods_for
from viewbench.pipelines.field_study.units import Job, run_units
from viewbench.pipelines.stages.context import Stage
from viewbench.trainers.fields.settings import Method


def field_completion(stage: Stage, name: str) -> None:
    seeds, accelerator, data = stage.value("fields.seeds"), stage.value("compute.accelerator"), layout.FIELD_DATA / name
    defaults, dimensions = stage.value("fields.defaults"), SignalSet.read(data / "test").settings.dimensions
    groups: dict[Method, dict[str, Method]] = defaultdict(dict)
    for label, method in methods_for(defaults, stage.value("fields.methods"), name, dimensions).items():
        groups[method.as_trained()][label] = method
    stage.start(data, by_item=True)
    jobs: dict[str, tuple[object, Job]] = {}
    for methods in groups.values():
        described = {label: each.model_dump(mode="json") for label, each in methods.items()}
        for seed in seeds:
            job = partial(complete_by_methods, data, methods, seed, accelerator)
            jobs[f"{next(iter(methods))}, seed {seed}"] = (described, seed, accelerator), job
    code_size = defaults.get("code_size", Method().code_size)
    jobs["baselines"] = (code_size, seeds), partial(complete_by_baselines, data, code_size, seeds)
    run_units(stage, name, jobs, accelerator == "cuda")


def field_fitting(stage: Stage, name: str) -> None:
    seeds, accelerator, data = (
        stage.value("fields.seeds"),
        stage.value("compute.accelerator"),
        layout.FIELD_SIGNALS / name,
    )
    single = Single.parse(stage.value(f"fields.single.{name}"), str(layout.PARAMS))
    stage.start(data, by_item=True)
    jobs: dict[str, tuple[object, Job]] = {}
    for label, method in single.methods(Truth.read(data / "truth.safetensors").seen.shape[2]).items():
        for regime, steps in zip(REGIMES, (method.steps, single.steps_at_equal_cost[label]), strict=True):
            own = method.model_copy(update={"steps": steps})
            for seed in seeds:
                job = partial(fit_by_backbone, data, regime, label, own, single.parameters, seed, accelerator)
                jobs[f"{label}, {regime}, seed {seed}"] = (
                    (label, regime, own.model_dump(), single.parameters, seed, accelerator),
                    job,
                )
    for label in ("plain grid", "interpolation"):
        jobs[label] = (label, single.parameters, seeds), partial(fit_by_baseline, data, label, single.parameters, seeds)
    run_units(stage, f"_single/{name}", jobs, accelerator == "cuda")
