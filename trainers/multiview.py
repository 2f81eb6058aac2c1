"""Wonder3D++'s three training stages."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from viewbench.core.images import composite
from viewbench.core.seeds import rng
from viewbench.datasets.packed import PackedViews, mirror
from viewbench.datasets.sixview import COLOUR, NORMALS
from viewbench.models.diffusion import TIMESTEPS
from viewbench.models.multiview import MultiViewModel, labels
from viewbench.trainers.fit_settings import MultiViewTraining, StageSettings
from viewbench.trainers.harness import Run
from viewbench.trainers.lightning_fit import Batch, fit_network

Task = Literal["multiview", "switcher", "cross_domain"]
"""
multiview: a front view to six views of its own domain, with the switcher off.
switcher: a colour front view to six views of the domain that the label names.
cross_domain: a colour front view to both domains at once; only the new attention between them learns.
"""


@dataclass(frozen=True)
class Examples:
    views: PackedViews
    model: MultiViewModel
    task: Task
    training: MultiViewTraining
    run: Run

    def __call__(self, position: int) -> Batch:
        epoch, index = divmod(position, len(self.views.ids))
        random = rng(self.run.seed, self.task, "example", position)
        order = rng(self.run.seed, self.task, "order", epoch).permutation(len(self.views.ids))
        pixels = np.array(self.views.pixels[order[index]])
        if self.training.mirror and random.random() < 0.5:
            pixels = mirror(pixels)
        if self.training.swap_colours:
            pixels[COLOUR] = pixels[COLOUR][..., [*random.permutation(3), 3]]

        # Alternating, rather than drawing, the domain keeps even a batch of two balanced.
        domains = [NORMALS, COLOUR] if self.task == "cross_domain" else [position % 2]
        source = domains[0] if self.task == "multiview" else COLOUR
        clean = self.model.codec.encode(self.model.mirror(torch.from_numpy(composite(pixels[domains]))))
        dropped = random.random() / max(self.training.condition_dropout, 1e-9)  # token, then both, then latents
        return {
            "clean": clean,
            "source": self.model.codec.encode(torch.from_numpy(composite(pixels[source, 0]))),
            "label": labels([None] if self.task == "multiview" else domains),
            "keep": torch.tensor([not 1 <= dropped < 3, dropped >= 2], dtype=torch.float32),
            "timestep": torch.tensor(random.integers(TIMESTEPS)),
            "noise": torch.randn(clean.shape, generator=self.run.generator(self.task, "noise", position)),
        }


def _loss(model: MultiViewModel, batch: Batch) -> Tensor:
    clean, noise, timesteps = batch["clean"], batch["noise"], batch["timestep"]
    noisy = model.diffusion.add_noise(clean, noise, timesteps)
    prediction = model(noisy, timesteps, batch["source"], batch["label"], batch["keep"])
    return model.diffusion.loss(prediction, clean, noise, timesteps)


def train_stage(
    model: MultiViewModel, views: PackedViews, task: Task, stage: StageSettings, training: MultiViewTraining, run: Run
) -> bool:
    """Train `model` in place. Returns whether this process is the one that should save it."""
    with run.reproducibly():
        if task == "cross_domain":
            model.requires_grad_(False)
            model.add_cross_domain_attention()
        model.to(memory_format=torch.channels_last)
        return fit_network(
            model, partial(_loss, model), Examples(views, model, task, training, run), stage, training, run
        )
