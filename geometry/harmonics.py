"""Real spherical harmonics to degree 3, in the order and signs of 3D Gaussian Splatting."""

from typing import Any

import numpy as np

C0 = 0.28209479177387814
_1 = np.float32(0.4886025119029199)
_2A, _2B, _2C = map(np.float32, (1.0925484305920792, 0.31539156525252005, 0.5462742152960396))
_3A, _3B, _3C, _3D, _3E = map(np.float32, (0.5900435899, 2.8906114426, 0.4570457995, 0.3731763326, 1.4453057213))


def basis(x: Any, y: Any, z: Any) -> tuple[Any, ...]:
    """The 16 functions of a unit vector. Only arithmetic is used, so it serves arrays, tensors and Numba alike."""
    xx, yy, zz = x * x, y * y, z * z
    ring, across = xx + yy, xx - yy
    tall, taller = (zz + zz) - ring, (zz + zz) + (zz + zz) - ring
    return (
        (xx - xx) + np.float32(C0),
        y * -_1, z * _1, x * -_1,
        x * y * _2A, y * z * -_2A, tall * _2B, x * z * -_2A, across * _2C,
        y * (across + xx + xx) * -_3A, x * y * z * _3B, y * taller * -_3C, z * (tall - ring - ring) * _3D,
        x * taller * -_3C, z * across * _3E, x * (across - yy - yy) * -_3A,
    )  # fmt: skip
