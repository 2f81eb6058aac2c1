"""Run every method of the neural fields benchmark, for every seed."""

from functools import partial
from itertools import product

from viewbench.core.files import file_digest
from viewbench.datasets.signals.sets import SAMPLES, SignalSet
from viewbench.datasets.signals.truth import Truth
from viewbench.pipelines import layout
from viewbench.pipelines.field_study.completing import complete_by_baselines, complete_by_prior, train
from viewbench.pipelines.field_study.fitting import REGIMES, fit_by_backbone, fit_by_baseline
from viewbench.pipelines.field_study.settings import Single, methods_for
from viewbench.pipelines.field_study.units import Unit, key_of, run_units
from viewbench.pipelines.stages.context import Stage
from viewbench.trainers.fields.settings import Method


def field_completion(stage: Stage, name: str) -> None:
    seeds, accelerator, data = stage.value("fields.seeds"), stage.value("compute.accelerator"), layout.FIELD_DATA / name
    defaults, settings = stage.value("fields.defaults"), SignalSet.read(data / "test").settings
    methods = methods_for(defaults, stage.value("fields.methods"), name, settings.dimensions)
    work, examples = stage.start(data, by_item=True), (file_digest(data / "train" / SAMPLES), settings.sparse)
    trainings, completions = dict[str, Unit](), dict[str, Unit]()
    for (label, method), seed in product(methods.items(), seeds):
        key = key_of(stage, examples, method.as_trained().model_dump(), seed, accelerator)
        if all(unit.key != key for unit in trainings.values()):
            job = partial(train, data, label, method.as_trained(), seed, accelerator, work / key)
            trainings[f"training {label}, seed {seed}"] = Unit(key, job)
        completions[f"{label}, seed {seed}"] = Unit(
            key_of(stage, stage.data, key, label, method.model_dump()),
            partial(
                complete_by_prior, data, label, method, seed, accelerator, layout.predictions("fields", name) / key
            ),
        )
    usual = defaults.get("code_size", Method().code_size)
    sizes = [usual, *sorted({each.code_size for each in methods.values() if each.has_code} - {usual})]
    completions["baselines"] = Unit(
        key_of(stage, stage.data, sizes, seeds), partial(complete_by_baselines, data, sizes, seeds)
    )
    run_units(stage, name, {"training": trainings, "completing": completions}, accelerator == "cuda")


def field_fitting(stage: Stage, name: str) -> None:
    seeds, accelerator = stage.value("fields.seeds"), stage.value("compute.accelerator")
    single, data = Single.parse(stage.value(f"fields.single.{name}"), str(layout.PARAMS)), layout.FIELD_SIGNALS / name
    stage.start(data, by_item=True)
    units, budget = {}, single.parameters
    for label, method in single.methods(Truth.read(data / "truth.safetensors").seen.shape[2]).items():
        steps = dict(zip(REGIMES, (method.steps, single.steps_at_equal_cost[label]), strict=True))
        for regime, seed in product(REGIMES, seeds):
            own = method.model_copy(update={"steps": steps[regime]})
            units[f"{label}, {regime}, seed {seed}"] = Unit(
                key_of(stage, stage.data, label, regime, own.model_dump(), budget, seed, accelerator),
                partial(fit_by_backbone, data, regime, label, own, budget, seed, accelerator),
            )
    for label in ("plain grid", "interpolation"):
        units[label] = Unit(
            key_of(stage, stage.data, label, budget, seeds), partial(fit_by_baseline, data, label, budget, seeds)
        )
    run_units(stage, f"_single/{name}", {"fitting": units}, accelerator == "cuda")
