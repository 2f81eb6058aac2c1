"""Wonder3D++'s training stages, and the further tasks that its ablations take."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal

import torch
from diffusers import Transformer2DModel
from diffusers.models.resnet import ResnetBlock2D
from torch import Tensor

from viewbench.core.images import Array
from viewbench.core.seeds import rng
from viewbench.datasets.sixview import COLOUR, NORMALS
from viewbench.models.diffusion import TIMESTEPS, Diffusion
from viewbench.models.multiview.labels import labels
from viewbench.models.multiview.model import MultiViewModel, predict
from viewbench.models.settings import MultiViewSettings
from viewbench.trainers.fit_settings import MultiViewTraining, StageSettings
from viewbench.trainers.harness import Run
from viewbench.trainers.lightning_fit import Batch, Problem, fit_network
from viewbench.trainers.multiview.pictures import Pictures

BOTH = (NORMALS, COLOUR)


@dataclass(frozen=True)
class Task:
    domains: tuple[int, ...] | None  # drawn together; None takes one at a time, in turn
    switcher: bool = True  # whether the label names the domain
    from_own_domain: bool = False  # otherwise the input is the colour front view
    trains: Literal["shared", "cross_domain", "all"] = "shared"
    extra: Literal["normals", "second_domain"] | None = None  # in further channels


TASKS = {
    "multiview": Task(None, switcher=False, from_own_domain=True),
    "switcher": Task(None),
    "cross_domain": Task(BOTH, trains="cross_domain"),
    "unstaged": Task(BOTH, trains="all"),
    "side_by_side": Task(BOTH),
    "channels": Task(BOTH, switcher=False, extra="second_domain"),
    "normals": Task((NORMALS,), switcher=False),
    "colour": Task((COLOUR,), switcher=False, extra="normals"),
}


@lru_cache(2)
def _order(seed: int, task: str, epoch: int, rows: int) -> Array:
    return rng(seed, task, "order", epoch).permutation(rows)


@dataclass(frozen=True)
class Examples:
    pictures: Pictures
    settings: MultiViewSettings
    name: str
    training: MultiViewTraining
    run: Run

    def __call__(self, position: int) -> Batch:
        task, views = TASKS[self.name], self.pictures.views
        epoch, index = divmod(position, len(views.ids))
        row = _order(self.run.seed, self.name, epoch, len(views.ids))[index]
        random, noises = (
            rng(self.run.seed, self.name, "example", position),
            self.run.generator(self.name, "noise", position),
        )
        latents = self.pictures.draw(row, random)
        # Taking the domains in turn, rather than by lot, keeps even a batch of two balanced.
        domains = list(task.domains or [position % (len(latents.means) if task.from_own_domain else len(BOTH))])
        given, clean = domains[0] if task.from_own_domain else COLOUR, latents.means[domains]
        dropped = random.random() / max(self.training.condition_dropout, 1e-9)  # token, then both, then latents
        timesteps = [random.integers(TIMESTEPS)] * len(domains)
        if not self.training.shared_timestep and task.extra is None:
            timesteps[1:] = random.integers(TIMESTEPS, size=len(domains) - 1)
        example = {
            "noise": torch.randn(clean.shape, generator=noises),
            "clean": clean,
            "timesteps": torch.tensor(timesteps),
            "source": latents.means[given, 0],
            "label": labels(self.settings, [*domains] if task.switcher else [None], views.cameras[row]),
            "keep": torch.tensor([not 1 <= dropped < 3, dropped >= 2], dtype=torch.float32),
        }
        if latents.deviations is not None:  # targets are drawn from the VAE's normal, and the input is its mean
            example["clean"] = clean + latents.deviations[domains] * torch.randn(clean.shape, generator=noises)
        if latents.tokens is not None:
            example["token"] = latents.tokens[given]
        if task.extra == "normals":
            example["extra"] = latents.means[[NORMALS]]
        return example


def loss(diffusion: Diffusion, unet: Any, batch: Batch) -> Tensor:
    condition = dict(batch)
    shape, steps = condition["clean"].shape, condition["timesteps"]
    clean, noise, timesteps = (condition.pop(name).flatten(0, 1) for name in ("clean", "noise", "timesteps"))
    prediction = predict(unet, diffusion, diffusion.add_noise(clean, noise, timesteps).view(shape), steps, condition)
    return diffusion.loss(prediction.flatten(0, 1), clean, noise, timesteps)


def train_stage(
    model: MultiViewModel, pictures: Pictures, name: str, stage: StageSettings, training: MultiViewTraining, run: Run
) -> bool:
    """Train `model` in place, on one of `TASKS`. Returns whether this process is the one that should save it."""
    task, channels = TASKS[name], model.codec.channels
    with run.reproducibly():
        if task.extra is not None:
            model.unet = model.unet.widened(channels, channels * (task.extra == "second_domain"))
        if task.trains != "shared":
            model.unet.add_cross_domain_attention()
        model.unet.train_only(shared=task.trains != "cross_domain", cross_domain=task.trains != "shared")
        model.unet.to(memory_format=torch.channels_last)
        if training.gradient_checkpointing:
            model.unet.enable_gradient_checkpointing()
        examples = Examples(pictures, model.settings, name, training, run)
        problem = Problem(model.unet, partial(loss, model.diffusion), examples, (ResnetBlock2D, Transformer2DModel))
        return fit_network(problem, stage, training, run)
