"""Many small multivariate normals at once: their draws, and their KL divergence from a prior.

A normal's Cholesky factor is packed row by row, without the zeros above its diagonal.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numba import float32 as f32
from numba import prange
from numba import uint64 as u64
from torch import Tensor

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.rendering.splats.lanes import WIDTH, aligned, lane, load, spread, store, totals
from viewbench.rendering.tensors import arrays, share_threads, zeros

MAX_DRAWS = WIDTH  # at once: each has a lane
NOISE_ROWS, STRETCH = 8192, 1024
LEAST_SQUARE = 1e-18  # a factor's diagonal may pass through zero


def pack(matrices: Tensor) -> Tensor:
    rows, columns = torch.tril_indices(*matrices.shape[-2:], device=matrices.device)
    return matrices[..., rows, columns]


def unpack(packed: Tensor, size: int) -> Tensor:
    matrices = packed.new_zeros(len(packed), size, size)
    matrices[:, *torch.tril_indices(size, size, device=packed.device)] = packed
    return matrices


@kernel(inline=True)
def _draw_one(row: int, mean: Array, factor: Array, weights: Array, noise: Array, first: int, channel: int) -> Any:
    value, channels = spread(0), u64(mean.shape[1] // weights.shape[1])
    for k in range(u64(weights.shape[1])):
        i = k * channels + channel
        part, start = spread(mean[row, i]), i * (i + u64(1)) >> u64(1)
        for j in range(i + u64(1)):
            part = part + factor[row, start + j] * load(noise, first + j)
        value = value + weights[row, k] * part
    return value


@kernel(parallel=True)
def _draw(mean: Array, factor: Array, weights: Array, noise: Array, firsts: Array, out: Array) -> None:
    for stretch in prange(len(mean) // STRETCH + 1):
        scratch = aligned(1)
        for row in range(u64(stretch * STRETCH), u64(min((stretch + 1) * STRETCH, len(mean)))):
            for channel in range(u64(out.shape[2])):
                store(scratch, 0, _draw_one(row, mean, factor, weights, noise, u64(firsts[row]), channel))
                for draw in range(u64(len(out))):
                    out[draw, row, channel] = scratch[0, draw]


@kernel(parallel=True)
def _draw_backward(weights: Array, noise: Array, firsts: Array, d_out: Array, d_mean: Array, d_factor: Array) -> None:
    size, channels = u64(d_mean.shape[1]), u64(d_out.shape[2])
    for stretch in prange(len(d_mean) // STRETCH + 1):
        gathered, by_noise = aligned(STRETCH * d_out.shape[2]), np.empty(size, np.float32)
        low, high = u64(stretch * STRETCH), u64(min((stretch + 1) * STRETCH, len(d_mean)))
        for at in range((high - low) * channels):
            store(gathered, at, spread(0))
        for draw in range(u64(len(d_out))):
            for row in range(low, high):
                for channel in range(channels):
                    gathered[(row - low) * channels + channel, draw] = d_out[draw, row, channel]
        for row in range(low, high):
            for channel in range(channels):
                by_draw = load(gathered, (row - low) * channels + channel)
                for j in range(size - channels + channel + u64(1)):
                    by_noise[j] = lane(totals((by_draw * load(noise, u64(firsts[row]) + j),)), 0)
                total = lane(totals((by_draw,)), 0)
                for k in range(u64(weights.shape[1])):
                    i = k * channels + channel
                    d_mean[row, i], start = weights[row, k] * total, i * (i + u64(1)) >> u64(1)
                    for j in range(i + u64(1)):
                        d_factor[row, start + j] = weights[row, k] * by_noise[j]


class _Draw(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, mean: Tensor, factor: Tensor, weights: Tensor, noise: Tensor, firsts: Tensor, count: int
    ) -> Tensor:
        share_threads()
        out = zeros(count, len(mean), mean.shape[1] // weights.shape[1])
        _draw(*arrays(mean, factor, weights, noise, firsts, out))
        ctx.save_for_backward(weights, noise, firsts)
        ctx.shapes = mean.shape, factor.shape
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [zeros(*shape) for shape in ctx.shapes]
        _draw_backward(*arrays(*ctx.saved_tensors, d_out, *gradients))
        return *gradients, None, None, None, None


def draw_in_torch(mean: Tensor, factor: Tensor, weights: Tensor, noise: Tensor, firsts: Tensor, count: int) -> Tensor:
    size = mean.shape[1]
    own = noise[firsts[:, None] + torch.arange(size, device=mean.device), :count]
    values = (mean[..., None] + unpack(factor, size) @ own).unflatten(1, (weights.shape[1], -1))
    return torch.einsum("nk,nkcs->snc", weights, values)


@kernel(parallel=True)
def _divergences(
    mean: Array, factor: Array, prior_mean: Array, precision: Array, values: Array, d_mean: Array, d_factor: Array
) -> None:
    """Fill the last three arrays, the gradients for the mean over rows. A precision of one element is round."""
    size, share, round_ = u64(mean.shape[1]), f32(1 / max(len(mean), 1)), precision.size == 1
    for row in prange(len(mean)):
        total, volume = f32(0), 1.0
        for i in range(size):
            start, by_shift = i * (i + u64(1)) >> u64(1), f32(0)
            for k in range(i if round_ else u64(0), i + u64(1) if round_ else size):
                weight = precision[0, 0, 0] if round_ else precision[row, i, k]
                by_shift += weight * (mean[row, k] - prior_mean[row, k])
                other, part = k * (k + u64(1)) >> u64(1), f32(0)
                for j in range(min(i, k) + u64(1)):
                    d_factor[row, start + j] += share * weight * factor[row, other + j]
                    part += factor[row, start + j] * factor[row, other + j]
                total += weight * part
            d_mean[row, i], diagonal = share * by_shift, factor[row, start + i]
            total += by_shift * (mean[row, i] - prior_mean[row, i])
            square = diagonal * diagonal + f32(LEAST_SQUARE)
            d_factor[row, start + i] -= share * diagonal / square
            volume *= square
            if i % u64(8) == 7 or i + u64(1) == size:  # a product of eight fits a double
                total, volume = total - f32(np.log(volume)), 1.0
        values[row] = total / 2


class _Divergence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, mean: Tensor, factor: Tensor, prior_mean: Tensor, precision: Tensor) -> Tensor:
        share_threads()
        values, *ctx.gradients = zeros(len(mean)), zeros(*mean.shape), zeros(*factor.shape)
        _divergences(*arrays(mean, factor, prior_mean, precision, values, *ctx.gradients))
        return values.sum() / max(len(mean), 1)

    @staticmethod
    def backward(ctx: Any, by_value: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient.mul_(by_value) for gradient in ctx.gradients), None, None


def divergence_in_torch(mean: Tensor, factor: Tensor, prior_mean: Tensor, precision: Tensor) -> Tensor:
    matrices = unpack(factor, mean.shape[1])
    both = torch.cat([matrices, (mean - prior_mean)[..., None]], 2)
    total = (both * (precision * both if precision.numel() == 1 else precision @ both)).sum()
    return (total - (matrices.diagonal(dim1=1, dim2=2).square() + LEAST_SQUARE).log().sum()) / (2 * max(len(mean), 1))


@dataclass(frozen=True, eq=False)
class Normals:
    mean: Tensor  # N x d
    factor: Tensor  # N x d (d + 1) / 2

    def draw(self, count: int, generator: torch.Generator, weights: Tensor | None = None) -> Tensor:
        """count x N x d. With N x K weights, a row is read as K x c, and the draws are of its weighted sum, N x c.

        Each normal reads a random stretch of one fresh table of noise, which is far cheaper than noise of its own.
        """
        if not 1 <= count <= MAX_DRAWS:
            raise ValueError(f"cannot make {count} draws at once")
        noise = torch.randn((NOISE_ROWS + self.mean.shape[1], WIDTH), generator=generator).to(self.mean.device)
        firsts = torch.randint(NOISE_ROWS, (len(self.mean),), generator=generator).to(self.mean.device)
        weights = self.mean.new_ones(len(self.mean), 1) if weights is None else weights
        drawing = _Draw.apply if self.mean.is_cpu else draw_in_torch
        draws: Tensor = drawing(self.mean, self.factor, weights, noise, firsts, count)
        return draws


@dataclass(frozen=True, eq=False)
class Prior:
    normals: Normals
    precision: Tensor  # N x d x d, or 1 x 1 x 1 for all rows and axes
    log_volume: Tensor  # the mean over rows of log det(factor)

    @classmethod
    def round(cls, mean: Tensor, deviation: float) -> Self:
        size, scale = mean.shape[1], mean.new_tensor(deviation)
        factor = pack(scale * torch.eye(size, device=mean.device)).expand(len(mean), -1)
        return cls(Normals(mean, factor), scale.view(1, 1, 1) ** -2, size * scale.log())

    @classmethod
    def shaped(cls, mean: Tensor, covariance: Tensor) -> Self:
        factor = torch.linalg.cholesky(covariance.double())
        log_volume = factor.diagonal(dim1=1, dim2=2).log().sum() / max(len(mean), 1)
        return cls(Normals(mean, pack(factor).float()), torch.cholesky_inverse(factor).float(), log_volume.float())

    def divergence(self, normals: Normals) -> Tensor:
        """KL(normals || prior), averaged over rows."""
        terms = _Divergence.apply if normals.mean.is_cpu else divergence_in_torch
        value: Tensor = terms(normals.mean, normals.factor, self.normals.mean, self.precision)
        return value + self.log_volume - normals.mean.shape[1] / 2
