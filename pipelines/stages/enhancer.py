"""Train the enhancer on the training objects' renders, at their full size."""

from dataclasses import replace

from viewbench.datasets.renderings import INDEX, of_split, read_index
from viewbench.models.enhancer.model import Enhancer
from viewbench.models.enhancer.settings import EnhancerSettings, EnhancerSources
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.running import start_run
from viewbench.trainers.enhancer import training
from viewbench.trainers.enhancer.settings import Degradation, EnhancerTraining
from viewbench.trainers.fit_settings import StageSettings


def train_enhancer(stage: Stage, seed: str) -> None:
    settings = stage.settings("enhancer.model", EnhancerSettings)
    sources = stage.settings("enhancer.pretrained", EnhancerSources)
    degradation = stage.settings("enhancer.degradation", Degradation)
    fit, schedule = (
        stage.settings("enhancer.training", EnhancerTraining),
        stage.settings("enhancer.schedule", StageSettings),
    )
    run = start_run(stage, seed, layout.SPLIT / INDEX, layout.FINGERPRINTS / "train_enhancer")
    run = replace(run, threads=max(1, run.threads // fit.devices))
    with run.reproducibly():
        model = Enhancer.new(settings, sources)
    if training.train_enhancer(model, of_split(read_index(layout.SPLIT)[1], "train"), degradation, schedule, fit, run):
        model.save(layout.MODELS / seed / "enhancer")
