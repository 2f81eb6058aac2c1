"""Wonder3D's three training stages, each from the model of the one before, and its ablations."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic, link_tree, read_record
from viewbench.core.machine import is_first_rank
from viewbench.datasets.packed import PackedViews, Rows
from viewbench.datasets.renderings import INDEX
from viewbench.models.codec import PixelCodec
from viewbench.models.multiview.loading import load_model, new_model
from viewbench.models.multiview.model import MultiViewModel
from viewbench.models.settings import MultiViewSettings, Pretrained
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.running import start_run
from viewbench.trainers.fit_settings import MultiViewTraining, StageSettings, TrainingPictures, TrainingStages
from viewbench.trainers.harness import Run
from viewbench.trainers.multiview.ablations import SHARED, plan
from viewbench.trainers.multiview.pictures import EncodedPictures, FoldedPictures, Pictures
from viewbench.trainers.multiview.stages import train_stage

STAGES = list(TrainingStages.model_fields)


class _Training:
    """Starts from the model in `before`, or else from a new one."""

    def __init__(self, stage: Stage, seed: str, before: Path | None, reads_model: bool) -> None:
        self.before, self.training = before, stage.settings("multiview.training", MultiViewTraining)
        self.pictures = stage.settings("multiview.pictures", TrainingPictures)
        if reads_model:
            self.model = stage.settings("multiview.model", MultiViewSettings)
            self.pretrained = stage.settings("multiview.pretrained", Pretrained)
        weights = before or layout.FINGERPRINTS / stage.name.partition("@")[0]
        run = start_run(stage, seed, layout.PACKED / INDEX, layout.LATENTS / INDEX, weights)
        self.run = replace(run, threads=max(1, run.threads // self.training.devices))

    def start(self, multiview_attention: bool = True) -> MultiViewModel:
        with self.run.reproducibly():
            return (
                load_model(self.before) if self.before else new_model(self.model, self.pretrained, multiview_attention)
            )

    def _pictures(self, model: MultiViewModel) -> Pictures:
        views = PackedViews.read(layout.PACKED)
        if "perspective" in views.cameras and (cause := model.settings.against_perspective(model.vae is not None)):
            raise ViewbenchError(f"some training views are in perspective, {cause}")
        if isinstance(model.codec, PixelCodec):
            return FoldedPictures(views, model.settings.mirror_far_views, model.codec, self.pictures, self.training)
        read_record(layout.LATENTS / INDEX, "latents")
        return EncodedPictures(views, Rows(layout.LATENTS))

    def train(self, model: MultiViewModel, task: str, schedule: StageSettings, run: Run, out: Path) -> None:
        if train_stage(model, self._pictures(model), task, schedule, self.training, run):
            model.save(out)


def _train(task: str, stage: Stage, seed: str) -> None:
    schedule, index = stage.settings(f"multiview.stages.{task}", StageSettings), STAGES.index(task)
    training = _Training(
        stage, seed, layout.MODELS / seed / STAGES[index - 1] if index else None, reads_model=not index
    )
    training.train(training.start(), task, schedule, training.run, layout.MODELS / seed / task)


train_multiview, train_switcher, train_cross_domain = (partial(_train, task) for task in STAGES)


def train_ablation(stage: Stage, name: str, seed: str) -> None:
    models = plan(name, stage.settings("multiview.stages", TrainingStages))
    training = _Training(stage, seed, layout.MODELS / seed / SHARED[name][-1] if SHARED[name] else None, True)
    done, finished = 0, {}
    for folder, phases in models.items():
        model = training.start(multiview_attention=name != "no-multiview-attention")
        if model.cross_domain and name == "no-cross-domain-attention":
            raise ViewbenchError(f"{name}: multiview.pretrained.unet has that attention already")
        for task, schedule in phases:
            finished[folder] = stage.work / task
            if finished[folder].exists():
                model = load_model(finished[folder])
            else:
                run = replace(
                    training.run,
                    checkpoint=stage.work / f"{task}.pt",
                    log=partial(lambda before, step, losses: stage.log(before + step, losses), done),
                )
                training.train(model, task, schedule, run, finished[folder])
            done += schedule.steps
    if is_first_rank():
        with atomic(layout.MODELS / seed / "ablations" / name) as out:
            for folder, model_folder in finished.items():
                link_tree(model_folder, out / folder)
