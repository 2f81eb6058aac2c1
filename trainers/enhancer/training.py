"""Train the enhancer on tiles of the true views, controlled by degraded copies."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from diffusers import Transformer2DModel
from diffusers.models.resnet import ResnetBlock2D
from torch import Tensor

from viewbench.core.images import Array, to_bytes, to_floats
from viewbench.core.seeds import rng
from viewbench.datasets.renderings import Rendering
from viewbench.datasets.sheets import to_sheets
from viewbench.datasets.sixview import COLOUR, NORMALS
from viewbench.models.diffusion import TIMESTEPS
from viewbench.models.enhancer.model import Enhancer
from viewbench.trainers.enhancer.degrading import degrade
from viewbench.trainers.enhancer.settings import Degradation, EnhancerTraining
from viewbench.trainers.fit_settings import StageSettings
from viewbench.trainers.harness import Run
from viewbench.trainers.lightning_fit import Batch, Problem, fit_network

CACHE_BYTES = 2**29  # of decoded sheets


class Examples:
    def __init__(
        self, model: Enhancer, renderings: Sequence[Rendering], degradation: Degradation, dropout: float, run: Run
    ) -> None:
        self.model, self.renderings, self.run = model, renderings, run
        self.degradation, self.dropout = degradation, dropout
        self.size = renderings[0].views().size
        self.sheets = lru_cache(max(1, CACHE_BYTES // self._read(0)[0].nbytes))(self._read)

    def _read(self, row: int) -> tuple[Array, Array, Array]:
        """The sheets and the input picture as bytes, and some places on the object."""
        pictures, settings = self.renderings[row].views().resized(self.size).over_white(), self.model.settings
        sheets = to_bytes(to_sheets(pictures, settings.views, settings.tile))
        places = np.argwhere(sheets[NORMALS, ::4, ::4].min(-1) < 255).astype(np.int16) * 4
        return sheets, to_bytes(pictures[COLOUR, 0]), places if len(places) else np.zeros((1, 2), np.int16)

    def __call__(self, position: int) -> Batch:
        random, tile = rng(self.run.seed, "enhancer", "example", position), self.model.settings.tile
        sheets, source, places = self.sheets(int(random.integers(len(self.renderings))))
        corner = random.choice(places) - random.integers(tile, size=2)
        top, left = np.clip(corner, 0, np.subtract(sheets.shape[1:3], tile))
        truth = to_floats(sheets[:, top : top + tile, left : left + tile])
        return {
            "truth": torch.from_numpy(truth),
            "control": torch.from_numpy(degrade(truth, self.degradation, random)),
            "source": torch.from_numpy(to_floats(source)),
            "noise": torch.randn(self.model.latent_shape, generator=self.run.generator("enhancer", "noise", position)),
            "timestep": torch.tensor(random.integers(TIMESTEPS)),
            "keep": torch.tensor(float(random.random() >= self.dropout)),
        }


def loss(model: Enhancer, network: Any, batch: Batch) -> Tensor:
    control, noise, timesteps = batch["control"], batch["noise"], batch["timestep"]
    clean, token = model.encode(batch["truth"], control).float(), model.token(batch["source"]).float()
    noisy = model.diffusion.add_noise(clean, noise, timesteps)
    prediction = model.predict(network, noisy, timesteps, control, token, batch["keep"], 1.0)
    return model.diffusion.loss(prediction, clean, noise, timesteps)


def train_enhancer(
    model: Enhancer,
    renderings: Sequence[Rendering],
    degradation: Degradation,
    schedule: StageSettings,
    training: EnhancerTraining,
    run: Run,
) -> bool:
    """In place: the ControlNet alone if the rest is pretrained. Returns whether this process should save it."""
    network = model.network
    with run.reproducibly():
        network.train_only(controlnet_alone=model.vae is not None)
        network.to(memory_format=torch.channels_last)
        if training.gradient_checkpointing:
            network.unet.enable_gradient_checkpointing()
            network.controlnet.enable_gradient_checkpointing()
        examples = Examples(model, renderings, degradation, training.condition_dropout, run)
        problem = Problem(network, partial(loss, model), examples, (ResnetBlock2D, Transformer2DModel))
        return fit_network(problem, schedule, training, run)
