"""The loss of 3DGS: L1, and SSIM with zero padding. Pictures are height x width x RGB."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import float32 as f32
from numba import prange
from numba import uint64 as u64
from torch import Tensor

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.rendering.splats.lanes import WIDTH, lane, load, spread, totals
from viewbench.rendering.tensors import arrays, share_threads

RADIUS, TAPS, RGB = 5, 11, 3
_BELL = np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1) / 1.5) ** 2)
WINDOW = (_BELL / _BELL.sum()).astype(np.float32)
_C1, _C2 = np.float32(0.01**2), np.float32(0.03**2)


def _ssim(mean: Any, true_mean: Any, squares: Any, product: Any) -> tuple[Any, Any, Any, Any]:
    """From local means of x, y, x^2 + y^2 and xy: SSIM, and its slopes by all but the second."""
    both, each = mean * true_mean, mean * mean + true_mean * true_mean
    covariance = product - both
    level, detail = both + both + _C1, covariance + covariance + _C2
    level_norm, detail_norm = each + _C1, squares - each + _C2
    half = (level_norm * detail_norm) ** -1
    ssim, twice = level * detail * half, half + half
    by_mean = (true_mean * (detail - level) + mean * ssim * (level_norm - detail_norm)) * twice
    return ssim, by_mean, -ssim * level_norm * half, level * twice


_ssim_one = kernel(inline=True)(_ssim)


@kernel()
def _blur(ring: Array, row: int, padded: Array, out: Array) -> None:
    """Blur one row of a plane, of which `ring` holds the eleven around it, each at its number modulo eleven."""
    w0, w1, w2, w3, w4, w5 = WINDOW[0], WINDOW[1], WINDOW[2], WINDOW[3], WINDOW[4], WINDOW[5]
    a, b, c, d = ring[(row - 5) % TAPS], ring[(row - 4) % TAPS], ring[(row - 3) % TAPS], ring[(row - 2) % TAPS]
    e, f, g, h = ring[(row - 1) % TAPS], ring[row % TAPS], ring[(row + 1) % TAPS], ring[(row + 2) % TAPS]
    i, j, k, middle = ring[(row + 3) % TAPS], ring[(row + 4) % TAPS], ring[(row + 5) % TAPS], padded[RADIUS * RGB :]
    for x in range(u64(len(out))):
        outer = w0 * (a[x] + k[x]) + w1 * (b[x] + j[x]) + w2 * (c[x] + i[x])
        middle[x] = outer + w3 * (d[x] + h[x]) + w4 * (e[x] + g[x]) + w5 * f[x]
    for x in range(u64(len(out))):
        total = f32(0)
        for tap in range(TAPS):
            total += WINDOW[tap] * padded[x + u64(tap * RGB)]
        out[x] = total


@kernel(inline=True)
def _sum(values: Array) -> Any:
    total = spread(0)
    for group in range(len(values) // WIDTH):
        total = total + load(values, group)
    return lane(totals((total,)), 0)


@kernel()
def _band(picture: Array, truth: Array, first: int, last: int, weight: float, losses: Array, gradient: Array) -> None:
    """Stream rows through both blurs, so that all planes stay in the cache."""
    height, length = picture.shape
    inputs, slopes = np.zeros((4, TAPS, length), np.float32), np.zeros((3, TAPS, length), np.float32)
    local, padded = np.empty((4, length), np.float32), np.zeros(length + 2 * RADIUS * RGB, np.float32)
    a, b, c, d = local[0], local[1], local[2], local[3]
    terms = np.zeros((length // WIDTH + 1) * WIDTH, np.float32)
    by_l1, by_ssim = f32((1 - weight) / picture.size), f32(weight / picture.size)
    for lead in range(first - 2 * RADIUS, last + 2 * RADIUS):
        slot = lead % TAPS
        if 0 <= lead < height:
            p, t = picture[lead], truth[lead]
            own, true, squares, product = inputs[0, slot], inputs[1, slot], inputs[2, slot], inputs[3, slot]
            for x in range(u64(length)):
                own[x], true[x], squares[x], product[x] = p[x], t[x], p[x] * p[x] + t[x] * t[x], p[x] * t[x]
        else:
            inputs[:, slot] = 0
        row = lead - RADIUS
        if max(0, first - RADIUS) <= row < height:
            for plane in range(4):
                _blur(inputs[plane], row, padded, local[plane])
            by_mean, by_squares, by_product = slopes[0, row % TAPS], slopes[1, row % TAPS], slopes[2, row % TAPS]
            for x in range(u64(length)):
                terms[x], by_mean[x], by_squares[x], by_product[x] = _ssim_one(a[x], b[x], c[x], d[x])
            if first <= row < last:
                losses[row] = by_ssim * (length - _sum(terms))
        else:
            slopes[:, row % TAPS] = 0
        row -= RADIUS
        if row >= first:
            for plane in range(3):
                _blur(slopes[plane], row, padded, local[plane])
            p, t, out = picture[row], truth[row], gradient[row]
            for x in range(u64(length)):
                sign = (by_l1 if p[x] > t[x] else f32(0)) - (by_l1 if p[x] < t[x] else f32(0))
                out[x] = sign - by_ssim * (a[x] + f32(2) * p[x] * b[x] + t[x] * c[x])
                terms[x] = abs(p[x] - t[x])
            losses[row] += by_l1 * _sum(terms)


@kernel(parallel=True)
def _loss_and_gradient(picture: Array, truth: Array, weight: float, losses: Array, gradient: Array, bands: int) -> None:
    for band in prange(bands):
        first, last = np.int64(band) * len(picture) // bands, (np.int64(band) + 1) * len(picture) // bands
        _band(picture, truth, first, last, weight, losses, gradient)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, picture: Tensor, truth: Tensor, weight: float) -> Tensor:
        losses, ctx.gradient = np.zeros(len(picture)), picture.new_empty(picture.shape)
        *planes, gradient = arrays(picture.flatten(1), truth.flatten(1), ctx.gradient.flatten(1))
        _loss_and_gradient(*planes, float(weight), losses, gradient, share_threads())
        return picture.new_tensor(losses.sum())

    @staticmethod
    def backward(ctx: Any, by_loss: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.gradient if by_loss == 1 else ctx.gradient * by_loss, None, None


def photometric_in_torch(picture: Tensor, truth: Tensor, ssim_weight: float) -> Tensor:
    planes = torch.cat([picture, truth, picture * picture + truth * truth, picture * truth], -1).movedim(-1, 0)[:, None]
    window = picture.new_tensor(WINDOW)
    local = F.conv2d(planes, torch.outer(window, window)[None, None], padding=RADIUS)
    ssim: Tensor = _ssim(*local.chunk(4))[0].mean()
    return (1 - ssim_weight) * F.l1_loss(picture, truth) + ssim_weight * (1 - ssim)


def photometric(picture: Tensor, truth: Tensor, ssim_weight: float) -> Tensor:
    if picture.shape != truth.shape or picture.shape[2:] != (RGB,):  # the kernel has no bounds checks
        raise ValueError(f"cannot compare RGB pictures of shapes {tuple(picture.shape)} and {tuple(truth.shape)}")
    loss: Tensor = (_Compiled.apply if picture.is_cpu else photometric_in_torch)(picture, truth, ssim_weight)
    return loss
