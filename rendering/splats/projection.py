"""Project 3-D Gaussians to 2-D ones (EWA splatting), forward and backward.

A splat's covariance is M M^T, with M its rotation times its scales. With W the view's rotation and J the Jacobian of
the projection, the picture's covariance is V V^T plus a low-pass term, where V = J W M has the rows u and v.
"""

import numpy as np
from numba import float32 as f32
from numba import prange

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.rendering.splats.binning import MIN_ALPHA

Vec = tuple[float, float, float]
MAX_RADIUS = 1e9  # fits an int32


@kernel(inline=True)
def _row(matrix: Array, index: int) -> Vec:
    return matrix[index, 0], matrix[index, 1], matrix[index, 2]


@kernel(inline=True)
def _dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel(inline=True)
def _times(a: Vec, b: Vec) -> Vec:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@kernel(inline=True)
def _mix(s: float, a: Vec, t: float, b: Vec) -> Vec:
    return s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]


@kernel(inline=True)
def _apply(rows: tuple[Vec, Vec, Vec], a: Vec) -> Vec:
    return _dot(rows[0], a), _dot(rows[1], a), _dot(rows[2], a)


@kernel(inline=True)
def _apply_transposed(rows: tuple[Vec, Vec, Vec], a: Vec) -> Vec:
    return _mix(f32(1), _mix(a[0], rows[0], a[1], rows[1]), a[2], rows[2])  # type: ignore[no-any-return]


@kernel(inline=True)
def _unit(quats: Array, splat: int) -> tuple[float, float, float, float, float]:
    w, x, y, z = quats[splat, 0], quats[splat, 1], quats[splat, 2], quats[splat, 3]
    inverse = f32(1) / np.sqrt(w * w + x * x + y * y + z * z)
    return w * inverse, x * inverse, y * inverse, z * inverse, inverse


@kernel(inline=True)
def _rotation(w: float, x: float, y: float, z: float) -> tuple[Vec, Vec, Vec]:
    one, two = f32(1), f32(2)
    return (
        (one - two * (y * y + z * z), two * (x * y - w * z), two * (x * z + w * y)),
        (two * (x * y + w * z), one - two * (x * x + z * z), two * (y * z - w * x)),
        (two * (x * z - w * y), two * (y * z + w * x), one - two * (x * x + y * y)),
    )


@kernel(inline=True)
def _axis(
    offset: float, z: float, focal: float, centre: float, size: int, ortho: bool
) -> tuple[float, float, float, bool]:
    """Along one axis of the picture: the position, the Jacobian's two entries, and whether its slope is unclamped."""
    if ortho:
        return focal * offset + centre, focal, f32(0), False
    slope, margin = offset / z, f32(0.15) * f32(size)
    clamped = min(max(slope, -(centre + margin) / focal), (f32(size) - centre + margin) / focal)
    return focal * slope + centre, focal / z, -focal * clamped / z, clamped == slope


@kernel(parallel=True)
def project(
    means: Array, quats: Array, scales: Array, opacities: Array, view: Array, lens: Array,
    width: int, height: int, ortho: bool, near: float, far: float, low_pass: float, radius_clip: float,
    radii: Array, centres: Array, depths: Array, conics: Array,
) -> None:  # fmt: skip
    """Fill the last four arrays, which come in zeroed. A splat that is culled, or holds a NaN, stays zero."""
    for splat in prange(len(means)):
        rows, mean = (_row(view, 0), _row(view, 1), _row(view, 2)), _row(means, splat)
        local = _apply(rows, mean)
        z = local[2] + view[2, 3]
        if not (near <= z <= far and opacities[splat] >= f32(MIN_ALPHA)):
            continue
        px, jx, jxz, _ = _axis(local[0] + view[0, 3], z, lens[0, 0], lens[0, 2], width, ortho)
        py, jy, jyz, _ = _axis(local[1] + view[1, 3], z, lens[1, 1], lens[1, 2], height, ortho)
        qw, qx, qy, qz, _ = _unit(quats, splat)
        turn, scale = _rotation(qw, qx, qy, qz), _row(scales, splat)
        u = _times(_apply_transposed(turn, _mix(jx, rows[0], jxz, rows[2])), scale)
        v = _times(_apply_transposed(turn, _mix(jy, rows[1], jyz, rows[2])), scale)
        uu, uv, vv, blur = _dot(u, u), _dot(u, v), _dot(v, v), f32(low_pass)
        # |u x v|^2 is uu vv - uv^2 without the cancellation.
        cross = (u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0])
        determinant = _dot(cross, cross) + blur * (uu + vv + blur)
        level = f32(2) * np.log(opacities[splat] * f32(1 / MIN_ALPHA))
        rx, ry = np.ceil(np.sqrt(level * (uu + blur))), np.ceil(np.sqrt(level * (vv + blur)))
        on_screen = px + rx > 0 and px - rx < width and py + ry > 0 and py - ry < height
        if on_screen and 0 < determinant < np.inf and max(rx, ry) > radius_clip:
            radii[splat, 0], radii[splat, 1] = min(rx, MAX_RADIUS), min(ry, MAX_RADIUS)
            centres[splat, 0], centres[splat, 1], depths[splat] = px, py, z
            conics[splat, 0], conics[splat, 1] = (vv + blur) / determinant, -uv / determinant
            conics[splat, 2] = (uu + blur) / determinant


@kernel(parallel=True)
def project_backward(
    means: Array, quats: Array, scales: Array, view: Array, lens: Array, width: int, height: int, ortho: bool,
    radii: Array, conics: Array, d_centres: Array, d_depths: Array, d_conics: Array,
    d_means: Array, d_quats: Array, d_scales: Array,
) -> None:  # fmt: skip
    """Add this camera's gradients to the last three arrays."""
    for splat in prange(len(means)):
        if radii[splat, 0] == 0:
            continue
        two = f32(2)
        rows = (_row(view, 0), _row(view, 1), _row(view, 2))
        local = _apply(rows, _row(means, splat))
        x, y, z = local[0] + view[0, 3], local[1] + view[1, 3], local[2] + view[2, 3]
        _, jx, jxz, free_x = _axis(x, z, lens[0, 0], lens[0, 2], width, ortho)
        _, jy, jyz, free_y = _axis(y, z, lens[1, 1], lens[1, 2], height, ortho)
        qw, qx, qy, qz, inverse_norm = _unit(quats, splat)
        turn, scale = _rotation(qw, qx, qy, qz), _row(scales, splat)
        tu, tv = _mix(jx, rows[0], jxz, rows[2]), _mix(jy, rows[1], jyz, rows[2])  # the rows of J W
        ru, rv = _apply_transposed(turn, tu), _apply_transposed(turn, tv)
        u, v = _times(ru, scale), _times(rv, scale)

        # The conic C is the covariance's inverse, so the covariance's gradient is -C dC C.
        # For a needle its terms all but cancel along the needle, hence double precision.
        a, b, c = np.float64(conics[splat, 0]), np.float64(conics[splat, 1]), np.float64(conics[splat, 2])
        da, db, dc = _row(d_conics, splat)
        guu, gvv = -(a * a * da + a * b * db + b * b * dc), -(b * b * da + b * c * db + c * c * dc)
        guv = -(two * a * b * da + (a * c + b * b) * db + two * b * c * dc)
        du, dv = _mix(two * guu, u, guv, v), _mix(guv, u, two * gvv, v)
        dru, drv = _times(du, scale), _times(dv, scale)
        d_scale = _mix(f32(1), _times(du, ru), f32(1), _times(dv, rv))

        g0, g1, g2 = _mix(tu[0], dru, tv[0], drv), _mix(tu[1], dru, tv[1], drv), _mix(tu[2], dru, tv[2], drv)
        dw = two * (qx * (g2[1] - g1[2]) + qy * (g0[2] - g2[0]) + qz * (g1[0] - g0[1]))
        dx = two * (qy * (g0[1] + g1[0]) + qz * (g0[2] + g2[0]) + qw * (g2[1] - g1[2]) - two * qx * (g1[1] + g2[2]))
        dy = two * (qx * (g0[1] + g1[0]) + qz * (g1[2] + g2[1]) + qw * (g0[2] - g2[0]) - two * qy * (g0[0] + g2[2]))
        dz = two * (qx * (g0[2] + g2[0]) + qy * (g1[2] + g2[1]) + qw * (g1[0] - g0[1]) - two * qz * (g0[0] + g1[1]))
        along = dw * qw + dx * qx + dy * qy + dz * qz
        d_quats[splat, 0] += (dw - along * qw) * inverse_norm
        d_quats[splat, 1] += (dx - along * qx) * inverse_norm
        d_quats[splat, 2] += (dy - along * qy) * inverse_norm
        d_quats[splat, 3] += (dz - along * qz) * inverse_norm

        d_x, d_y, d_z = jx * d_centres[splat, 0], jy * d_centres[splat, 1], d_depths[splat]
        if not ortho:
            dtu, dtv = _apply(turn, dru), _apply(turn, drv)
            djxz, djyz = _dot(dtu, rows[2]), _dot(dtv, rows[2])
            d_z -= (jx * _dot(dtu, rows[0]) + jy * _dot(dtv, rows[1]) + jxz * djxz + jyz * djyz) / z
            if free_x:
                d_x -= jx * djxz / z
            if free_y:
                d_y -= jy * djyz / z
            d_z -= (x * d_x + y * d_y) / z  # x and y act through their slopes alone
        d_mean = _apply_transposed(rows, (d_x, d_y, d_z))
        for k in range(3):
            d_means[splat, k] += d_mean[k]
            d_scales[splat, k] += d_scale[k]
