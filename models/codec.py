"""Between pictures and the latents that a diffusion model works on."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor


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

    def encode(self, pictures: Tensor) -> Tensor:
        """... x height x width x RGB in [0, 1] -> ... x channels x h x w"""
        return F.pixel_unshuffle(F.pad(2 * pictures.movedim(-1, -3) - 2, (-self.margin,) * 4), self.fold)

    def decode(self, latents: Tensor) -> Tensor:
        pictures = F.pad(F.pixel_shuffle(latents, self.fold), (self.margin,) * 4)
        return (pictures / 2 + 1).clamp(0, 1).movedim(-3, -1)
