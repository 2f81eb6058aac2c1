"""Run the enhancer on six views of any size, tile by tile."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from viewbench.core.images import Array, composite
from viewbench.datasets.sheets import from_sheets, to_sheets
from viewbench.datasets.sixview import SixViews
from viewbench.models.enhancer.model import Enhancer
from viewbench.models.enhancer.settings import PUBLISHED_ENHANCING, SCALE, EnhancerSampling

OVERLAP = 1 / 8  # of a tile
PIXELS_AT_ONCE = 2**17
LARGEST = 1024


@dataclass(frozen=True)
class Enlarger:
    model: Enhancer
    sampling: EnhancerSampling

    @classmethod
    def load(cls, folder: Path, sampling: EnhancerSampling | None = None, device: torch.device | str = "cpu") -> Self:
        """By default it samples as `quick` does, or as `paper` if it was built on Stable Diffusion."""
        model = Enhancer.load(folder, device)
        return cls(model, sampling or (EnhancerSampling() if model.vae is None else PUBLISHED_ENHANCING))

    def _draw(self, control: Tensor, start: Tensor | None, token: Tensor, random: torch.Generator) -> Tensor:
        """From tile x domain x height x width x RGB to the same."""
        model, sampling, count = self.model, self.sampling, len(control)

        def denoise(noisy: Tensor, timestep: Tensor, conditioned: bool) -> Tensor:
            steps, keep = timestep.to(noisy.device).expand(count), noisy.new_full((count,), float(conditioned))
            return model.predict(model.network, noisy, steps, control, token.expand(count, -1), keep, sampling.control)

        clean = model.encode(control if start is None else start, control)
        if start is None:
            share, noise = sampling.strength, torch.randn(clean.shape, generator=random).to(clean.device)
            latents = model.diffusion.add_noise(clean, noise, model.diffusion.timesteps(sampling, share)[:1])
        else:
            share, latents = sampling.inversion, model.diffusion.invert(denoise, clean, sampling, sampling.inversion)
        return model.decode(model.diffusion.sample(denoise, latents, sampling, random, share), control)

    @torch.no_grad()
    def enhance(self, views: SixViews, source: Array, random: torch.Generator, start: Array | None = None) -> SixViews:
        """Redraw the views, which control it, at their own size and with their own masks.

        `source` is the RGBA input picture. Sampling begins from the DDIM inversion of `start`, pictures like
        `views.over_white()`; or without it from the views and noise.
        """
        names, tile, device = self.model.settings.views, self.model.settings.tile, self.model.network.prompts.device
        given = views.over_white()
        control, first = (
            torch.from_numpy(to_sheets(p, names, tile)) for p in (given, given if start is None else start)
        )
        token = self.model.token(torch.from_numpy(composite(source)).to(device)[None])
        overlap = round(OVERLAP * tile)
        starts = ([*range(0, side - tile, tile - overlap), side - tile] for side in control.shape[1:3])
        boxes = [np.s_[:, y : y + tile, x : x + tile] for y, x in product(*starts)]
        boxes = [box for box in boxes if control[box].min() < 1]
        ramp = (torch.arange(tile) + 0.5).minimum(torch.arange(tile).flip(0) + 0.5).clamp(max=overlap)
        window = (ramp[:, None] * ramp)[..., None]
        change, weights, batch = torch.zeros_like(control), torch.zeros_like(control), max(1, PIXELS_AT_ONCE // tile**2)
        for part in (boxes[index : index + batch] for index in range(0, len(boxes), batch)):
            tiles, begun = (torch.stack([sheets[box] for box in part]).to(device) for sheets in (control, first))
            for box, drawn in zip(
                part, self._draw(tiles, None if start is None else begun, token, random), strict=True
            ):
                change[box] += window * (drawn.cpu() - control[box])
                weights[box] += window
        return views.repainted(from_sheets((control + change / weights.clamp(min=1e-6)).numpy(), names, given))

    def enlarge(self, views: SixViews, source: Array, random: torch.Generator) -> SixViews:
        """To twice their size, or to twice `LARGEST` pixels if that is less."""
        return self.enhance(views.resized(SCALE * min(views.size, LARGEST)), source, random)
