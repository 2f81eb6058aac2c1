"""Between pictures, ... x height x width x RGB in [0, 1], and a diffusion model's latents, ... x channels x h x w."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

CLIP_MEAN, CLIP_DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


@dataclass(frozen=True)
class PixelCodec:
    """Lossless for pictures with a white margin: drop the margin, and fold blocks of pixels into channels.

    White is 0, so that the background is what a convolution pads with.
    """

    margin: int
    fold: int

    @property
    def channels(self) -> int:
        return 3 * self.fold**2

    @property
    def stride(self) -> int:
        return self.fold

    def encode(self, pictures: Tensor) -> Tensor:
        return F.pixel_unshuffle(F.pad(2 * pictures.movedim(-1, -3) - 2, (-self.margin,) * 4), self.fold)

    def decode(self, latents: Tensor) -> Tensor:
        pictures = F.pad(F.pixel_shuffle(latents, self.fold), (self.margin,) * 4)
        return (pictures / 2 + 1).clamp(0, 1).movedim(-3, -1)


@dataclass(frozen=True)
class VaeCodec:
    """A frozen diffusers AutoencoderKL. Latents are scaled by its factor."""

    vae: Any

    @property
    def channels(self) -> int:
        return int(self.vae.config.latent_channels)

    @property
    def stride(self) -> int:
        return int(2 ** (len(self.vae.config.block_out_channels) - 1))

    @torch.no_grad()
    def moments(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation of the latents."""
        flat = 2 * pictures.reshape(-1, *pictures.shape[-3:]).movedim(-1, 1) - 1
        normal, factor = self.vae.encode(flat).latent_dist, self.vae.config.scaling_factor
        shape = (*pictures.shape[:-3], *normal.mean.shape[1:])
        return (normal.mean * factor).reshape(shape), (normal.std * factor).reshape(shape)

    def encode(self, pictures: Tensor) -> Tensor:
        return self.moments(pictures)[0]

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        flat: Tensor = self.vae.decode(latents.reshape(-1, *latents.shape[-3:]) / self.vae.config.scaling_factor).sample
        return (flat / 2 + 0.5).clamp(0, 1).movedim(1, -1).reshape(*latents.shape[:-3], *flat.shape[2:], 3)


@torch.no_grad()
def clip_tokens(encoder: Any, pictures: Tensor) -> Tensor:
    """The projected embeddings of square pictures, by a CLIP vision model."""
    flat = pictures.reshape(-1, *pictures.shape[-3:]).movedim(-1, 1)
    flat = F.interpolate(flat, encoder.config.image_size, mode="bicubic", antialias=True).clamp(0, 1)
    mean, deviation = flat.new_tensor([CLIP_MEAN, CLIP_DEVIATION])[..., None, None]
    tokens: Tensor = encoder(pixel_values=(flat - mean) / deviation).image_embeds
    return tokens.reshape(*pictures.shape[:-3], -1)
