"""Multi-resolution grids of features (Instant NGP): dense where a level fits the table, hashed where it does not."""

from typing import Any

import numpy as np
import torch
from numba import float32 as f32
from numba import prange
from torch import Tensor, nn

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.rendering.tensors import arrays, share_threads, zeros

FEATURES = 2
PRIMES = (1, 2654435761, 805459861)


@kernel(inline=True)
def _corners(points: Array, index: int, size: int, rows: int) -> tuple[Any, Any]:
    """The table rows at the corners of a point's cell, and their weights. Points lie in the unit cube.

    For points of the unit square, the first four alone hold.
    """
    x, y = points[index, 0] * f32(size - 1), points[index, 1] * f32(size - 1)
    z, depth = (points[index, 2] * f32(size - 1), size) if points.shape[1] == 3 else (f32(0), 1)
    i, j, k = min(max(int(x), 0), size - 2), min(max(int(y), 0), size - 2), min(max(int(z), 0), size - 2)
    x, y, z = x - f32(i), y - f32(j), z - f32(k)
    u, v, w = f32(1) - x, f32(1) - y, f32(1) - z
    weights = (u * v * w, x * v * w, u * y * w, x * y * w, u * v * z, x * v * z, u * y * z, x * y * z)
    if size * size * depth <= rows:
        a, b, c, d = (k * size + j) * size + i, size, size * size, size * size + size
        return (a, a + 1, a + b, a + b + 1, a + c, a + c + 1, a + d, a + d + 1), weights
    j0, j1, k0, k1 = j * PRIMES[1], (j + 1) * PRIMES[1], k * PRIMES[2], (k + 1) * PRIMES[2]
    a, b, c, d, n, mask = j0 ^ k0, j1 ^ k0, j0 ^ k1, j1 ^ k1, i + 1, rows - 1
    low = ((i ^ a) & mask, (n ^ a) & mask, (i ^ b) & mask, (n ^ b) & mask)
    return (*low, (i ^ c) & mask, (n ^ c) & mask, (i ^ d) & mask, (n ^ d) & mask), weights


@kernel(parallel=True)
def _look_up(points: Array, table: Array, sizes: Array, out: Array) -> None:
    for index in prange(len(points)):
        for level in range(len(sizes)):
            rows, weights = _corners(points, index, sizes[level], table.shape[1])
            first = second = f32(0)
            for corner in range(8):
                if corner == 4 and points.shape[1] == 2:
                    break
                row = np.uint64(rows[corner])
                first, second = (
                    first + weights[corner] * table[level, row, 0],
                    second + weights[corner] * table[level, row, 1],
                )
            out[index, level, 0], out[index, level, 1] = first, second


@kernel(parallel=True)
def _accumulate(points: Array, d_out: Array, sizes: Array, d_table: Array) -> None:
    for level in prange(len(sizes)):  # one thread owns a level, so the order of each sum is fixed
        for index in range(len(points)):
            rows, weights = _corners(points, index, sizes[level], d_table.shape[1])
            for corner in range(8):
                if corner == 4 and points.shape[1] == 2:
                    break
                row = np.uint64(rows[corner])
                d_table[level, row, 0] += weights[corner] * d_out[index, level, 0]
                d_table[level, row, 1] += weights[corner] * d_out[index, level, 1]


@kernel(parallel=True)
def _slopes(points: Array, d_out: Array, sizes: Array, table: Array, d_points: Array) -> None:
    for index in prange(len(points)):
        for level in range(len(sizes)):
            rows, w = _corners(points, index, sizes[level], table.shape[1])
            for corner in range(2 ** points.shape[1]):
                row = np.uint64(rows[corner])
                value = d_out[index, level, 0] * table[level, row, 0] + d_out[index, level, 1] * table[level, row, 1]
                for axis in range(points.shape[1]):
                    # The weights of an edge's two ends add up to the product of the other axes' factors.
                    slope = (w[corner] + w[corner ^ (1 << axis)]) * f32(sizes[level] - 1)
                    d_points[index, axis] += value * (slope if corner >> axis & 1 else -slope)


class _LookUp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, points: Tensor, table: Tensor, sizes: list[int]) -> Tensor:
        share_threads()
        ctx.points, ctx.table, ctx.sizes = *arrays(points, table), np.array(sizes)
        out = table.new_zeros(len(points), len(table), FEATURES)
        _look_up(ctx.points, ctx.table, ctx.sizes, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        d_points = d_table = None
        if ctx.needs_input_grad[0]:
            d_points = d_out.new_zeros(ctx.points.shape)
            _slopes(ctx.points, *arrays(d_out), ctx.sizes, ctx.table, d_points.numpy())
        if ctx.needs_input_grad[1]:
            d_table = zeros(*ctx.table.shape, dtype=ctx.table.dtype.type)
            _accumulate(ctx.points, *arrays(d_out), ctx.sizes, d_table.numpy())
        return d_points, d_table, None


def look_up_with_torch(points: Tensor, table: Tensor, sizes: list[int]) -> Tensor:
    """The same as the kernels, for other devices and for torch.func."""
    dimensions = points.shape[1]
    corners = torch.cartesian_prod(*[torch.arange(2, device=points.device)] * dimensions)
    levels = []
    for size, level in zip(sizes, table, strict=False):
        scaled = points[:, None] * (size - 1)
        cells = scaled.long().clamp(0, size - 2) + corners
        i, j, k = nn.functional.pad(cells, (0, 3 - dimensions)).unbind(-1)
        dense = size**dimensions <= len(level)
        rows = (k * size + j) * size + i if dense else (i ^ j * PRIMES[1] ^ k * PRIMES[2]) % len(level)
        levels.append(((1 - (scaled - cells).abs()).prod(-1)[..., None] * level[rows]).sum(1))
    return nn.functional.pad(torch.stack(levels, 1), (0, 0, 0, len(table) - len(sizes)))


class HashGrid(nn.Module):
    """Encodes points of the unit square or cube. The kernels have first derivatives alone."""

    def __init__(self, levels: int, coarsest: int, finest: int, table_bits: int) -> None:
        super().__init__()
        self.sizes = [int(size) for size in np.geomspace(coarsest, finest, levels).round()]
        self.table = nn.Parameter(torch.empty(levels, 2**table_bits, FEATURES).uniform_(-1e-4, 1e-4))
        self.active = levels  # finer levels read as zero
        self.compiled = True  # whether the CPU takes the kernels

    @property
    def width(self) -> int:
        return FEATURES * len(self.sizes)

    def unused(self, dimensions: int) -> int:
        """The numbers in the table that no point reaches."""
        return FEATURES * sum(max(0, self.table.shape[1] - size**dimensions) for size in self.sizes)

    def forward(self, points: Tensor) -> Tensor:
        look_up = _LookUp.apply if self.compiled and points.is_cpu else look_up_with_torch
        features: Tensor = look_up(points.clamp(0, 1), self.table, self.sizes[: self.active])
        return features.flatten(1)
