"""Adam for tables with a row for each splat, whose columns may have rates of their own and whose rows come and go."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.rendering.tensors import arrays, share_threads

Rate = float | Tensor  # a tensor has one for each value of a row
BETAS, EPSILON = (0.9, 0.999), 1e-15
_KEEP, _KEEP_SQUARE, _TAKE, _TAKE_SQUARE, _EPSILON = map(np.float32, (*BETAS, 1 - BETAS[0], 1 - BETAS[1], EPSILON))
_FLOOR = np.float32(1e-30)  # keeps an unseen splat's moments from decaying to denormals, which are slow
ROWS = 128  # in one stretch of the compiled loop


def _update(value: Any, gradient: Any, mean: Any, square: Any, rate: Any, unbias: Any) -> tuple[Any, Any, Any]:
    """Only arithmetic is used, so it serves tensors and Numba alike."""
    mean = mean * _KEEP + gradient * _TAKE + _FLOOR
    square = square * _KEEP_SQUARE + gradient * gradient * _TAKE_SQUARE + _FLOOR * np.float32(1e-6)
    return value - mean * rate / ((square * unbias) ** np.float32(0.5) + _EPSILON), mean, square


_update_one = kernel(inline=True)(_update)


@kernel(parallel=True)
def _step(values: Array, gradients: Array, means: Array, squares: Array, rates: Array, unbias: float) -> None:
    for stretch in prange(-(-len(values) // len(rates))):
        first = np.uint64(stretch * len(rates))
        for k in range(np.uint64(min(len(rates), len(values) - stretch * len(rates)))):
            at = first + k
            values[at], means[at], squares[at] = _update_one(
                values[at], gradients[at], means[at], squares[at], rates[k], unbias
            )


class Adam:
    def __init__(self) -> None:
        self.steps = 0
        self.moments: dict[str, Tensor] = {}  # by name: 2 x N x the values of a row

    @torch.no_grad()
    def step(self, values: Mapping[str, Tensor], rates: Mapping[str, Rate]) -> None:
        """Move the values that have a rate, and clear their gradients. New columns come after the old ones."""
        self.steps += 1
        unbias, unbias_square = (1 / (1 - beta**self.steps) for beta in BETAS)
        for name, rate in rates.items():
            value, width = values[name], values[name].shape[1:].numel()
            gradient, value.grad = torch.zeros_like(value) if value.grad is None else value.grad, None
            moments = self.moments.setdefault(name, value.new_zeros(2, len(value), 0))
            if moments.shape[2] < width:
                moments = self.moments[name] = F.pad(moments, (0, width - moments.shape[2]))
            by_column = (torch.ones(width) * rate * unbias).to(value.device)
            tables = value.view(-1, width), gradient.reshape(-1, width), moments[0], moments[1]
            if value.is_cpu:
                share_threads()
                _step(*(each.ravel() for each in arrays(*tables, by_column.repeat(ROWS))), np.float32(unbias_square))
            else:
                tables[0][:], moments[0], moments[1] = _update(*tables, by_column, unbias_square)

    def select(self, parents: Tensor, fresh: Tensor) -> None:
        """Follow a change of rows. A fresh row starts at rest."""
        for name, moments in self.moments.items():
            self.moments[name] = moments.index_select(1, parents).masked_fill_(fresh[:, None], 0)
