"""The variational posterior that Stochastic Gaussian Splatting puts on a set of splats."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from viewbench.geometry import harmonics
from viewbench.geometry.cameras import Camera
from viewbench.models.gaussians import Gaussians, camera_arguments, opacity
from viewbench.models.normals import MAX_DRAWS, Normals, Prior
from viewbench.rendering.splats.api import rasterization

BLOCKS = ("position", "colour", "opacity")
JITTER = 1e-9  # on the prior's position variances, as a flat splat has next to none along one axis


def view_basis(means: Tensor, camera: Camera, count: int) -> Tensor:
    """N x count: the first spherical harmonics of the direction in which the camera sees each splat."""
    directions = F.normalize(means.detach() - means.new_tensor(camera.position), dim=1)
    return torch.stack(harmonics.basis(*directions.T.contiguous())[:count], 1)


def informative_priors(splats: Gaussians, degree: int, deviation: float) -> list[Prior]:
    """Centred on trained splats. For a position, the standard deviation is that share of the splat's own shape."""
    axes = deviation * splats.axes().double()
    return [
        Prior.shaped(splats.means, axes @ axes.mT + JITTER * torch.eye(3, device=axes.device)),
        Prior.round(splats.harmonics[:, : (degree + 1) ** 2].flatten(1).contiguous(), deviation),
        Prior.round(splats.logits[:, None], deviation),
    ]


@dataclass(frozen=True, eq=False)
class Posterior:
    """Positions, opacity logits and the first harmonics are random. Shapes and any higher harmonics are not."""

    position: Normals
    colour: Normals
    opacity: Normals
    quats: Tensor
    log_scales: Tensor
    higher: Tensor  # N x the remaining harmonics x 3

    @classmethod
    def on(cls, splats: Gaussians, blocks: list[Normals]) -> Self:
        position, colour, opacity = blocks
        higher = splats.harmonics[:, colour.mean.shape[1] // 3 :]
        return cls(position, colour, opacity, splats.quats, splats.log_scales, higher)

    @property
    def blocks(self) -> list[Normals]:
        return [self.position, self.colour, self.opacity]

    @property
    def mean(self) -> Gaussians:
        colours = torch.cat([self.colour.mean.unflatten(1, (-1, 3)), self.higher], 1)
        return Gaussians(self.position.mean, self.quats, self.log_scales, self.opacity.mean[:, 0], colours)

    def divergence(self, priors: list[Prior]) -> Tensor:
        return torch.stack([prior.divergence(block) for prior, block in zip(priors, self.blocks, strict=True)]).sum()

    def render(self, camera: Camera, background: float, count: int, generator: torch.Generator) -> Iterator[Tensor]:
        """The pictures of independent draws, not clamped. Each splat is shaded as seen at its mean position."""
        tensor, scales, random = self.quats.new_tensor, self.log_scales.exp(), self.colour.mean.shape[1] // 3
        basis = view_basis(self.position.mean, camera, random + self.higher.shape[1])
        fixed = (basis[:, random:, None] * self.higher).sum(1) + 0.5
        frame = camera_arguments(camera, self.quats)
        behind = tensor([[background] * 3]) if background else None
        for done in range(0, count, MAX_DRAWS):
            some = min(MAX_DRAWS, count - done)
            for means, colours, opacities in zip(
                self.position.draw(some, generator),
                (self.colour.draw(some, generator, basis[:, :random]) + fixed).relu_(),
                opacity(self.opacity.draw(some, generator).squeeze(2)),
                strict=True,
            ):
                picture = rasterization(means, self.quats, scales, opacities, colours, **frame, backgrounds=behind)[0]
                yield picture.squeeze(0)
