"""Wonder3D's three training stages, each from the model of the one before."""

from dataclasses import replace
from functools import partial
from typing import get_args

from viewbench.datasets.packed import PackedViews
from viewbench.models.multiview import MultiViewModel
from viewbench.models.settings import MultiViewSettings
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.running import start_run
from viewbench.trainers.fit_settings import MultiViewTraining, StageSettings
from viewbench.trainers.multiview import Task, train_stage


def _train(task: Task, stage: Stage, seed: str) -> None:
    training = stage.settings("multiview.training", MultiViewTraining)
    schedule = stage.settings(f"multiview.stages.{task}", StageSettings)
    if task == "multiview":
        settings = stage.settings("multiview.model", MultiViewSettings)
        run = start_run(stage, seed, layout.PACKED)
        with run.reproducibly():
            model = MultiViewModel(settings)
    else:
        before = layout.MODELS / seed / get_args(Task)[get_args(Task).index(task) - 1]
        run, model = start_run(stage, seed, layout.PACKED, before), MultiViewModel.load(before)
    run = replace(run, threads=max(1, run.threads // training.devices))
    if train_stage(model, PackedViews.read(layout.PACKED), task, schedule, training, run):
        model.save(layout.MODELS / seed / task)


train_multiview, train_switcher, train_cross_domain = (partial(_train, task) for task in get_args(Task))
