"""The colour of each splat from one camera, from its spherical-harmonic coefficients."""

import numpy as np
from numba import float32 as f32
from numba import prange

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.geometry import harmonics
from viewbench.rendering.splats.lanes import lane, load, spread, totals

MOST = 16
_basis = kernel(inline=True)(harmonics.basis)
# Four lanes for each axis hold a five-point stencil, which gives a cubic's slope exactly.
_STEPS = np.kron(np.eye(3, 4), [-1, -0.5, 0.5, 1]).astype(np.float32)
_WEIGHTS = np.kron(np.eye(3, 4), [1 / 6, -8 / 6, 8 / 6, -1 / 6]).astype(np.float32)


@kernel(inline=True)
def _direction(means: Array, splat: int, eye: Array) -> tuple[float, float, float, float]:
    x, y, z = means[splat, 0] - eye[0], means[splat, 1] - eye[1], means[splat, 2] - eye[2]
    inverse = f32(1) / max(np.sqrt(x * x + y * y + z * z), f32(1e-12))
    return x * inverse, y * inverse, z * inverse, inverse


@kernel(parallel=True)
def shade(means: Array, coefficients: Array, count: int, eye: Array, radii: Array, colours: Array) -> None:
    """Fill `colours`, which comes in zeroed, from the first `count` coefficients of each visible splat."""
    for splat in prange(len(means)):
        if radii[splat, 0] > 0:
            x, y, z, _ = _direction(means, splat, eye)
            values = _basis(x, y, z)
            for channel in range(colours.shape[1]):
                colour = f32(0.5)
                for k in range(MOST):  # a fixed length unrolls, which keeps the values in registers
                    if k < count:
                        colour += values[k] * coefficients[splat, k, channel]
                colours[splat, channel] = f32(0) if colour < 0 else colour


@kernel(parallel=True)
def shade_backward(
    means: Array, coefficients: Array, count: int, eye: Array, colours: Array, d_colours: Array,
    d_means: Array, d_coefficients: Array,
) -> None:  # fmt: skip
    """Add this camera's gradients to the last two arrays."""
    for splat in prange(len(means)):
        moved = False
        for channel in range(colours.shape[1]):
            moved |= d_colours[splat, channel] != 0
        if not moved:
            continue
        x, y, z, inverse = _direction(means, splat, eye)
        values, change = _basis(x, y, z), spread(0)
        nearby = _basis(x + load(_STEPS, 0), y + load(_STEPS, 1), z + load(_STEPS, 2))
        for channel in range(colours.shape[1]):
            if colours[splat, channel] > 0:
                d_colour, colour = d_colours[splat, channel], spread(0)
                for k in range(MOST):
                    if k < count:
                        d_coefficients[splat, k, channel] += values[k] * d_colour
                        colour = colour + nearby[k] * coefficients[splat, k, channel] if k else colour
                change = change + colour * d_colour
        slopes = totals((change * load(_WEIGHTS, 0), change * load(_WEIGHTS, 1), change * load(_WEIGHTS, 2)))
        dx, dy, dz = lane(slopes, 0), lane(slopes, 1), lane(slopes, 2)
        along = dx * x + dy * y + dz * z
        d_means[splat, 0] += (dx - along * x) * inverse
        d_means[splat, 1] += (dy - along * y) * inverse
        d_means[splat, 2] += (dz - along * z) * inverse
