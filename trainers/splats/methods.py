"""From trained splats to each method's model."""

from collections.abc import Mapping
from dataclasses import replace

from viewbench.core.seeds import derive_seed
from viewbench.datasets.scenes.scene import Scene
from viewbench.models.gaussians import Gaussians
from viewbench.models.splat_files import read_ply, write_ply
from viewbench.models.splat_models import Ensemble, PlainModel, SplatModel
from viewbench.trainers.harness import Run
from viewbench.trainers.splats.likelihood import train_likelihood
from viewbench.trainers.splats.plain import train_splats
from viewbench.trainers.splats.settings import (
    EnsembleSettings,
    LikelihoodSettings,
    Method,
    SplatSettings,
    Start,
    VariationalSettings,
)
from viewbench.trainers.splats.stochastic import train_sgs


def _member(number: int, scene: Scene, settings: SplatSettings, start: Start, run: Run) -> Gaussians:
    """A run with a seed and a checkpoint of its own, whose curve follows that of the member before."""

    def log(step: int, losses: Mapping[str, float]) -> None:
        if run.log is not None:
            run.log(step + (number - 1) * settings.steps, losses)

    checkpoint = run.checkpoint and run.checkpoint.with_stem(f"member-{number}")
    if (done := checkpoint and checkpoint.with_suffix(".ply")) and done.exists():
        return read_ply(done).to(run.device)
    label, seed = f"{run.label}, member {number + 1}", derive_seed(run.seed, "member", number)
    splats = train_splats(scene, settings, start, replace(run, label=label, seed=seed, checkpoint=checkpoint, log=log))
    if done:
        write_ply(splats, done)
    return splats


def finish(
    method: Method, splats: Gaussians, scene: Scene, settings: SplatSettings, start: Start, run: Run
) -> SplatModel:
    """`splats` are those that `settings` and `start` gave."""
    splats = splats.to(run.device)
    with run.reproducibly():
        match method:
            case VariationalSettings():
                return train_sgs(splats, scene, settings, method, run)
            case LikelihoodSettings():
                return train_likelihood(splats, scene, settings, method, run)
            case EnsembleSettings():
                others = [_member(number, scene, settings, start, run) for number in range(1, method.members)]
                return Ensemble(scene.background, [splats, *others])
            case _:
                return PlainModel(scene.background, splats)
