"""A set of 3-D Gaussians, and the variational posterior that Stochastic Gaussian Splatting puts on it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from torch import Tensor

from viewbench.core.files import atomic
from viewbench.core.images import Array
from viewbench.geometry.cameras import Camera
from viewbench.geometry.harmonics import C0
from viewbench.rendering.splats.api import rasterization


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Values as they are optimised and stored: before their activations."""

    means: Tensor  # N x 3
    quats: Tensor  # N x 4, w first
    log_scales: Tensor  # N x 3
    logits: Tensor  # N, of the opacity
    base: Tensor  # N x 1 x 3: spherical harmonics of degree 0
    rest: Tensor  # N x (K - 1) x 3: the higher degrees

    def __len__(self) -> int:
        return len(self.means)

    @classmethod
    def from_points(cls, points: Array, sh_degree: int) -> Self:
        """One faint, round splat on each coloured point, as wide as the gap to its three nearest neighbours."""
        count, positions = len(points), points[:, :3]
        squared_gaps = np.square(KDTree(positions).query(positions, k=4)[0][:, 1:]).mean(1, keepdims=True)
        arrays = (
            positions,
            np.tile([1, 0, 0, 0], (count, 1)),
            np.log(np.maximum(squared_gaps, 1e-7)).repeat(3, 1) / 2,
            np.full(count, np.log(0.1 / 0.9)),
            (points[:, None, 3:] - 0.5) / C0,
            np.zeros((count, (sh_degree + 1) ** 2 - 1, 3)),
        )
        return cls(*(torch.tensor(array, dtype=torch.float32) for array in arrays))

    def axes(self) -> Tensor:
        """N x 3 x 3, without gradients: each splat's covariance is this times its transpose."""
        turns = Rotation.from_quat(self.quats.detach().cpu().numpy(), scalar_first=True).as_matrix()
        return self.means.new_tensor(turns) * self.log_scales.detach().exp()[:, None]

    def render(self, camera: Camera, background: float, sh_degree: int) -> tuple[Tensor, dict[str, Any]]:
        """A picture, height x width x RGB and not clamped, and the rasteriser's `meta`."""
        tensor = self.means.new_tensor
        coefficients = torch.cat([self.base, self.rest[:, : (sh_degree + 1) ** 2 - 1]], 1)
        image, _, meta = rasterization(
            self.means, self.quats, self.log_scales.exp(), self.logits.sigmoid(), coefficients,
            tensor(camera.world_to_camera)[None], tensor(camera.intrinsics)[None], camera.width, camera.height,
            sh_degree=sh_degree, backgrounds=tensor([[background] * 3]) if background else None,
        )  # fmt: skip
        return image.squeeze(0), meta

    def write_ply(self, path: Path) -> None:
        """The layout of the original 3DGS code, which viewers expect."""
        groups = {"f_dc": self.base.flatten(1), "f_rest": self.rest.mT.flatten(1), "opacity": self.logits[:, None],
                  "scale": self.log_scales, "rot": self.quats}  # fmt: skip
        names = ["x", "y", "z", "nx", "ny", "nz"]
        for group, values in groups.items():
            names += [group] if group == "opacity" else [f"{group}_{index}" for index in range(values.shape[1])]
        table = torch.cat([self.means, torch.zeros_like(self.means), *groups.values()], 1).detach().cpu().numpy()
        lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(self)}"]
        header = "\n".join([*lines, *(f"property float {name}" for name in names), "end_header\n"])
        with atomic(path) as scratch:
            scratch.write_bytes(header.encode() + table.astype("<f4").tobytes())


@dataclass(frozen=True, eq=False)
class NormalBlock:
    """N independent multivariate normals, and the prior of each."""

    mean: Tensor  # N x d
    factor: Tensor  # N x d x d; its lower triangle is the covariance's Cholesky factor
    prior_mean: Tensor
    whitener: Tensor  # the inverse of the prior's factor: N x d x d, or one number

    @classmethod
    def at_prior(cls, mean: Tensor, prior_factor: Tensor) -> Self:
        mean, size = mean.detach(), mean.shape[1]
        if prior_factor.ndim == 0:
            factor, whitener = prior_factor * torch.eye(size).expand(len(mean), size, size), 1 / prior_factor
        else:
            factor, whitener = prior_factor, torch.linalg.inv(prior_factor)
        return cls(mean.clone(), factor.to(mean).contiguous(), mean.clone(), whitener.to(mean))

    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        """count x N x d"""
        noise = torch.randn((*self.mean.shape, count), generator=generator).to(self.mean.device)
        return (self.mean[..., None] + self.factor.tril() @ noise).permute(2, 0, 1).contiguous()

    def kl(self) -> Tensor:
        """KL(posterior || prior), averaged over the N."""
        parts = self.factor.tril(), (self.mean - self.prior_mean)[..., None]
        factor, shift = (self.whitener @ part if self.whitener.ndim else self.whitener * part for part in parts)
        log_determinant = factor.diagonal(dim1=1, dim2=2).square().add(1e-12).log().sum()
        size = self.mean.shape[1]
        return 0.5 * ((factor.square().sum() + shift.square().sum() - log_determinant) / max(len(factor), 1) - size)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Positions, colours and opacities are random. Shapes are not, and are taken from the `Gaussians` passed in."""

    position: NormalBlock
    colour: NormalBlock
    opacity: NormalBlock

    @classmethod
    def around(cls, gaussians: Gaussians, deviation: float) -> Self:
        """Start at the informative prior: centred on trained splats, and for positions shaped like each splat."""
        axes = deviation * gaussians.axes().double()
        covariance = axes @ axes.mT + 1e-9 * torch.eye(3, device=axes.device)
        return cls(
            NormalBlock.at_prior(gaussians.means, torch.linalg.cholesky(covariance)),
            NormalBlock.at_prior(torch.cat([gaussians.base, gaussians.rest], 1).flatten(1), torch.tensor(deviation)),
            NormalBlock.at_prior(gaussians.logits[:, None], torch.tensor(deviation)),
        )

    @property
    def blocks(self) -> tuple[NormalBlock, ...]:
        return self.position, self.colour, self.opacity

    def kl(self) -> Tensor:
        return torch.stack([block.kl() for block in self.blocks]).sum()

    def mean(self, shapes: Gaussians) -> Gaussians:
        return _with_values(shapes, *(block.mean for block in self.blocks))

    def sample(self, shapes: Gaussians, count: int, generator: torch.Generator) -> list[Gaussians]:
        draws = [block.sample(count, generator).unbind() for block in self.blocks]
        return [_with_values(shapes, *draw) for draw in zip(*draws, strict=True)]


def _with_values(shapes: Gaussians, means: Tensor, colours: Tensor, logits: Tensor) -> Gaussians:
    base, rest = colours.unflatten(1, (-1, 3)).split([1, shapes.rest.shape[1]], 1)
    return replace(shapes, means=means, base=base, rest=rest, logits=logits.squeeze(1))
