"""Train one stage of the cascade."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from viewbench.core.seeds import rng
from viewbench.datasets.tryon.keypoints import mirrored
from viewbench.models.diffusion import TIMESTEPS
from viewbench.models.tryon.blocks import Block
from viewbench.models.tryon.cascade import signed
from viewbench.models.tryon.stage import LOW, TryOnStage, resized
from viewbench.trainers.fit_settings import StageSettings
from viewbench.trainers.harness import Run
from viewbench.trainers.lightning_fit import Batch, Problem, fit_network
from viewbench.trainers.tryon.settings import TryOnTraining

MOST_READ = 3  # pictures, by one network


@dataclass(frozen=True)
class Examples:
    stage: TryOnStage
    rows: Any  # as `pack_pairs` writes them
    count: int
    size: int  # for the last stage, of its crops
    training: TryOnTraining
    run: Run

    def __call__(self, position: int) -> Batch:
        random, stage = rng(self.run.seed, "try-on", self.stage.part, position), self.stage
        row = self.rows[int(random.integers(self.count))]
        if stage.part == "final":
            top, left = random.integers(stage.size - self.size + 1, size=2)
            pictures = {"truth": row["full"][top : top + self.size, left : left + self.size]}
        else:
            pictures = {name: row[name] for name in ("truth", "worn", "agnostic", "garment")}
        flip = self.training.mirror and random.random() < 0.5
        channels = random.permutation(3) if self.training.swap_colours else [0, 1, 2]
        batch = {
            name: torch.from_numpy(each[:, :: -1 if flip else 1, channels].copy()) for name, each in pictures.items()
        }
        shape = len(stage.roles), 1 + max(len(role.reads) for role in stage.roles), 3, self.size, self.size
        return batch | {
            "poses": torch.from_numpy(mirrored(row["poses"]) if flip else row["poses"].copy()),
            "noise": torch.randn(shape, generator=self.run.generator("try-on", stage.part, "noise", position)),
            "levels": torch.from_numpy(random.random(MOST_READ, np.float32)),
            "blur": torch.tensor(self.training.blur * random.random()),
            "timestep": torch.tensor(random.integers(TIMESTEPS)),
            "keep": torch.tensor(float(random.random() >= self.training.condition_dropout)),
        }


def _blurred(pictures: Tensor, deviations: Tensor) -> Tensor:
    line = torch.arange(pictures.shape[-1], device=pictures.device)
    weights = (-0.5 * ((line - line[:, None]) / (deviations.view(-1, 1, 1, 1) + 1e-3)).square()).softmax(-1)
    return weights @ pictures @ weights.mT


def loss(stage: TryOnStage, enlargement: int, network: Any, batch: Batch) -> Tensor:
    """Where a stage has two networks, the second is given the first one's true target, and their losses add up."""
    size, timesteps, losses = batch["noise"].shape[-1], batch["timestep"], []
    for index, role in enumerate(stage.roles):
        clean, (noise, *others) = resized(signed(batch[role.makes]), size), batch["noise"][:, index].unbind(1)
        low = _blurred(resized(clean, size // enlargement), batch["blur"])
        pictures = {name: resized(low if name == LOW else signed(batch[name]), size) for name in role.reads}
        levels = batch["levels"][:, : len(pictures)]
        given = stage.augment(role, pictures, dict(zip(pictures, others, strict=False)), batch["poses"], levels)
        noisy = stage.diffusion.add_noise(clean, noise, timesteps)
        prediction = network(index, noisy, timesteps, given.dropped(batch["keep"]))
        losses.append(stage.diffusion.loss(prediction, clean, noise, timesteps))
    return torch.stack(losses).sum()


def train_stage(examples: Examples, enlargement: int, schedule: StageSettings) -> bool:
    """In place. Returns whether this process should save it."""
    stage, run = examples.stage, examples.run
    with run.reproducibly():
        return fit_network(
            Problem(stage, partial(loss, stage, enlargement), examples, (Block,)), schedule, examples.training, run
        )
