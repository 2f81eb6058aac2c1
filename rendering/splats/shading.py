"""The colour of each splat from one camera, from its spherical-harmonic coefficients."""

import numpy as np
from numba import float32 as f32
from numba import prange

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.geometry import harmonics

_basis = kernel(inline=True)(harmonics.basis)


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
                for k in range(count):
                    colour += values[k] * coefficients[splat, k, channel]
                colours[splat, channel] = f32(0) if colour < 0 else colour


@kernel(parallel=True)
def shade_backward(
    means: Array, coefficients: Array, count: int, eye: Array, colours: Array, d_colours: Array,
    d_means: Array, d_coefficients: Array,
) -> None:  # fmt: skip
    """Add this camera's gradients to the last two arrays."""
    step = f32(1e-6)
    for splat in prange(len(means)):
        x, y, z, inverse = _direction(means, splat, eye)
        # A polynomial's derivative is the imaginary part after a small imaginary step, exact to rounding.
        cx, cy, cz, nudge = np.complex64(x), np.complex64(y), np.complex64(z), np.complex64(1j * step)
        by_x, by_y, by_z = _basis(cx + nudge, cy, cz), _basis(cx, cy + nudge, cz), _basis(cx, cy, cz + nudge)
        values = _basis(x, y, z)
        dx = dy = dz = f32(0)
        for channel in range(colours.shape[1]):
            if colours[splat, channel] > 0:
                d_colour = d_colours[splat, channel]
                for k in range(count):
                    d_coefficients[splat, k, channel] += values[k] * d_colour
                    d_value = coefficients[splat, k, channel] * d_colour
                    dx, dy, dz = dx + by_x[k].imag * d_value, dy + by_y[k].imag * d_value, dz + by_z[k].imag * d_value
        if dx != 0 or dy != 0 or dz != 0:
            along = dx * x + dy * y + dz * z
            d_means[splat, 0] += (dx - along * x) * inverse / step
            d_means[splat, 1] += (dy - along * y) * inverse / step
            d_means[splat, 2] += (dz - along * z) * inverse / step
