"""The photometric loss of 3DGS, and the AUSE loss of SGS. Pictures are height x width x RGB."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from viewbench.core.images import Array
from viewbench.core.jit import kernel

RADIUS = 5
_BELL = np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1) / 1.5) ** 2)
WINDOW = (_BELL / _BELL.sum()).astype(np.float32)
FRACTIONS = 100


@kernel(parallel=True)
def _blur_rows(rows: Array, channels: int, out: Array) -> None:
    height, length = rows.shape
    for y in prange(height):
        padded = np.zeros(length + 2 * RADIUS * channels, np.float32)
        middle, result = padded[RADIUS * channels :], out[y]
        for source in range(max(0, y - RADIUS), min(height, y + RADIUS + 1)):
            row, weight = rows[source], WINDOW[source - y + RADIUS]
            for x in range(np.uint64(length)):
                middle[x] += weight * row[x]
        result[:] = 0
        for tap in range(2 * RADIUS + 1):
            shifted, weight = padded[tap * channels :], WINDOW[tap]
            for x in range(np.uint64(length)):
                result[x] += weight * shifted[x]


class _Blur(torch.autograd.Function):
    """SSIM's window, with zero padding. It is its own transpose, and so its own backward pass."""

    @staticmethod
    def forward(_ctx: Any, picture: Tensor) -> Tensor:
        if picture.device.type != "cpu":
            window, planes = picture.new_tensor(WINDOW), picture.movedim(-1, 0)[:, None]
            return F.conv2d(planes, torch.outer(window, window)[None, None], padding=RADIUS)[:, 0].movedim(0, -1)
        out = picture.new_empty(picture.shape)
        _blur_rows(picture.detach().contiguous().flatten(1).numpy(), picture.shape[2], out.flatten(1).numpy())
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _Blur.forward(ctx, gradient)


def ssim(picture: Tensor, truth: Tensor) -> Tensor:
    mean, true_mean = _Blur.apply(picture), _Blur.apply(truth)
    product, squares = mean * true_mean, mean * mean + true_mean * true_mean
    covariance = _Blur.apply(picture * truth) - product
    variances = _Blur.apply(picture * picture + truth * truth) - squares
    score: Tensor = (product + 0.01**2 / 2) * (covariance + 0.03**2 / 2) / ((squares + 0.01**2) * (variances + 0.03**2))
    return 4 * score.mean()


def photometric(picture: Tensor, truth: Tensor, ssim_weight: float) -> Tensor:
    return (1 - ssim_weight) * F.l1_loss(picture, truth) + ssim_weight * (1 - ssim(picture, truth))


def spread(draws: Tensor) -> Tensor:
    """SGS's uncertainty: the standard deviation over draws, averaged over RGB."""
    return (draws - draws.mean(0)).square().sum(0).div(len(draws) - 1).sqrt().mean(-1)


def ause(picture: Tensor, truth: Tensor, uncertainty: Tensor) -> Tensor:
    """AUSE of the RMSE, as SGS trains with it. The sort is hard, so the gradient reaches the errors alone."""
    errors = (picture - truth).square().mean(-1).flatten()
    dropped = (torch.arange(FRACTIONS, device=errors.device) * len(errors) / FRACTIONS).round().long()
    kept = (len(errors) - dropped).clamp(min=1)

    def curve(ranking: Tensor) -> Tensor:
        # The bits of non-negative floats sort as the floats do, and torch sorts integers several times faster.
        order = ranking.detach().flatten().view(torch.int32).argsort(stable=True)
        return (errors[order].cumsum(0)[kept - 1] / kept + 1e-12).sqrt()

    return torch.trapezoid(curve(uncertainty) - curve(errors), dx=1 / FRACTIONS)
