"""Train each stage of the try-on cascade."""

from dataclasses import replace
from pathlib import Path

from viewbench.core.files import read_record
from viewbench.datasets.packed import Rows
from viewbench.datasets.tryon.prepared import INDEX
from viewbench.models.tryon.settings import Method, Part
from viewbench.models.tryon.stage import TryOnStage, of_equal_size
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.running import start_run
from viewbench.pipelines.tryon.settings import Sizes, Trained, TrainedOnCrops
from viewbench.trainers.harness import without_denormals
from viewbench.trainers.tryon.settings import TryOnTraining
from viewbench.trainers.tryon.training import Examples, train_stage


@without_denormals()
def _train(stage: Stage, part: Part, method: Method, seed: str, settings: Trained, out: Path) -> None:
    sizes, training = stage.settings("tryon.sizes", Sizes), stage.settings("tryon.training", TryOnTraining)
    run = start_run(stage, seed, index := layout.TRYON_DATA / "train" / INDEX)
    run, size = replace(run, threads=max(1, run.threads // training.devices)), getattr(sizes, part)
    with run.reproducibly():
        model = TryOnStage(method, part, of_equal_size(method, part, settings.shape), size)
    shown = settings.crop if isinstance(settings, TrainedOnCrops) else size
    examples = Examples(model, Rows(index.parent), read_record(index, "tryon-rows")["count"], shown, training, run)
    if train_stage(examples, size // (sizes.super if part == "final" else sizes.base), settings.schedule):
        model.save(out)


def train_tryon(stage: Stage, part: Part, method: Method, seed: str) -> None:
    out = layout.TRYON_MODELS / method / seed / f"{part}.safetensors"
    _train(stage, part, method, seed, stage.settings(f"tryon.{part}", Trained), out)


def train_tryon_final(stage: Stage, seed: str) -> None:
    out = layout.TRYON_MODELS / f"final/{seed}.safetensors"
    _train(stage, "final", "parallel-unet", seed, stage.settings("tryon.final", TrainedOnCrops), out)
