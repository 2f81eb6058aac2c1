"""Blend 2-D splats front to back, and carry a loss's gradient back to them.

A tile has 64 blocks, so a set of them is the bits of one number. Its state is kept block by block, as planes of sixteen
lanes. A pixel that has stopped taking splats keeps its transmittance negated. Each (splat, tile) pair has its own
gradient, so the thread count never changes a sum.
"""

import math
from typing import Any

import numpy as np
from numba import float32 as f32
from numba import prange
from numba import uint64 as u64
from numba.cpython.unsafe.numbers import trailing_zeros

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.rendering.splats import binning as at
from viewbench.rendering.splats.binning import BLOCK, CHANNELS, FALL, MIN_POWER, SPAN, TILE
from viewbench.rendering.splats.lanes import (
    WIDTH,
    aligned,
    bits,
    exp2,
    lane,
    load,
    magnitude,
    maximum,
    minimum,
    spread,
    store,
    totals,
    where,
)

MAX_POWER = math.log2(0.99)  # of an alpha
MIN_TRANSMITTANCE = 1e-4
# The planes of a block: its pixels' centres in the tile; their transmittance; the loss still to come (backward only);
# and the colour, or its gradient.
PIXEL_X, PIXEL_Y, LEFT, BEHIND, COLOUR = range(5)
PLANES = COLOUR + CHANNELS
BLOCKS = SPAN * SPAN
BATCH = 128  # pairs
_CENTRES = np.stack([np.arange(BLOCKS) % SPAN, np.arange(BLOCKS) // SPAN]).astype(np.float32) * BLOCK + BLOCK / 2
_REACH = (BLOCK - 1) / 2  # from a block's centre to its outer pixels'


@kernel(inline=True)
def _cell(x: int, y: int) -> tuple[int, int]:
    """The first plane of the block with pixel (x, y) of a tile, and the pixel's lane."""
    return u64(y // BLOCK * SPAN + x // BLOCK) * u64(PLANES), u64(y % BLOCK * BLOCK + x % BLOCK)


@kernel(inline=True)
def _new_state() -> Array:
    state: Array = aligned(BLOCKS * PLANES)
    for y in range(TILE):
        for x in range(TILE):
            plane, pixel = _cell(x, y)
            state[plane + u64(PIXEL_X), pixel], state[plane + u64(PIXEL_Y), pixel] = x + 0.5, y + 0.5
    return state


@kernel(inline=True)
def _open_tile(state: Array, tile: int, width: int, height: int) -> tuple[int, int, int, int]:
    """Clear the state, with light at each pixel that the picture has. Returns the tile's corner and size."""
    columns = (width + TILE - 1) // TILE
    x0, y0 = tile % columns * TILE, tile // columns * TILE
    across, down = min(TILE, width - x0), min(TILE, height - y0)
    for first in range(0, BLOCKS * PLANES, PLANES):
        inside = (across > load(state, first + PIXEL_X)) & (down > load(state, first + PIXEL_Y))
        store(state, first + LEFT, where(inside, 1, 0))
        for plane in range(BEHIND, PLANES):
            store(state, first + plane, spread(0))
    return x0, y0, across, down


@kernel(inline=True)
def _least_fall(along: Any, across: Any, steep: float, shear: float, rest: float) -> Any:
    """A lower bound, over each block, on steep (along + shear across)^2 + rest across^2."""
    near = maximum(magnitude(along + shear * across) - f32(_REACH) * (f32(1) + abs(shear)), 0)
    far = maximum(magnitude(across) - _REACH, 0)
    return steep * near * near + rest * far * far


@kernel(inline=True)
def _reached(splats: Array, splat: int, x: float, y: float) -> int:
    """The blocks in which the splat, at (x, y) in the tile, may have an alpha over the threshold."""
    found, room = u64(0), splats[splat, at.PEAK] - f32(MIN_POWER)
    for group in range(BLOCKS // WIDTH):
        dx, dy = x - load(_CENTRES, group), y - load(_CENTRES, BLOCKS // WIDTH + group)
        by_rows = _least_fall(dx, dy, splats[splat, at.XX], splats[splat, at.SHEAR_X], splats[splat, at.REST_Y])
        by_columns = _least_fall(dy, dx, splats[splat, at.YY], splats[splat, at.SHEAR_Y], splats[splat, at.REST_X])
        found |= bits(room >= maximum(by_rows, by_columns)) << u64(group * WIDTH)
    return found  # type: ignore[no-any-return]


@kernel(inline=True)
def _fetch(splats: Array, owners: Array, low: int, end: int, batch: Array) -> int:
    """Copy the next pairs' splats, and count them. In so short a loop the waits for memory overlap."""
    count: int = u64(min(BATCH, end - low))
    for pair in range(count):
        store(batch, pair, load(splats, owners[u64(low) + pair]))
    return count


@kernel(inline=True)
def _fields(splats: Array, splat: int, x0: int, y0: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """A splat's shape, placed in a tile, and its colour."""
    x, y, first = splats[splat, at.X] - f32(x0), splats[splat, at.Y] - f32(y0), at.COLOUR
    shape = x, y, splats[splat, at.XX], splats[splat, at.XY], splats[splat, at.YY], splats[splat, at.PEAK]
    return shape, (splats[splat, first], splats[splat, first + 1], splats[splat, first + 2], splats[splat, first + 3])


@kernel(inline=True)
def _absorb(state: Array, first: int, shape: tuple[float, ...]) -> tuple[Any, ...]:
    """Dim a block by a splat. Returns the offsets to it, its alpha's logarithm, and its alpha and weight as blended."""
    x, y, xx, xy, yy, peak = shape
    dx, dy, left = x - load(state, first + PIXEL_X), y - load(state, first + PIXEL_Y), load(state, first + LEFT)
    power = peak - yy * dy * dy - (xx * dx + xy * dy) * dx
    alpha = exp2(minimum(maximum(power, -100), MAX_POWER))
    touched, dimmed = (power >= MIN_POWER) & (left > 0), left - left * alpha
    alpha = where(touched & (dimmed > MIN_TRANSMITTANCE), alpha, 0)
    # A choice that could leave the lane as it was becomes a masked store, and the next load would wait for it.
    store(state, first + LEFT, left * where(touched & (dimmed <= MIN_TRANSMITTANCE), -1, 1 - alpha))
    return dx, dy, power, alpha, alpha * left


@kernel(inline=True)
def _lit(state: Array) -> int:
    """The blocks with a pixel that still takes splats."""
    found = u64(0)
    for block in range(BLOCKS):
        found |= min(bits(load(state, block * PLANES + LEFT) > 0), u64(1)) << u64(block)
    return found  # type: ignore[no-any-return]


@kernel()
def _blend_tiles(
    tiles: Array, splats: Array, starts: Array, owners: Array, touched: Array,
    image: Array, alphas: Array,
) -> None:  # fmt: skip
    height, width, channels = image.shape
    state, batch = _new_state(), aligned(BATCH)
    for tile in tiles:
        x0, y0, across, down = _open_tile(state, tile, width, height)
        for low in range(starts[tile], starts[tile + 1], BATCH):
            lit = _lit(state)
            if lit == 0:
                break
            count, met = _fetch(splats, owners, low, starts[tile + 1], batch), touched[low:]
            for pair in range(count):
                shape, _ = _fields(batch, pair, x0, y0)
                met[pair] = _reached(batch, pair, shape[0], shape[1]) & lit
            for pair in range(count):
                shape, colour = _fields(batch, pair, x0, y0)
                blocks = met[pair]
                while blocks != 0:
                    first = np.int64(trailing_zeros(blocks)) * PLANES
                    blocks &= blocks - u64(1)
                    weight = _absorb(state, first, shape)[4]
                    for k in range(CHANNELS):
                        store(state, first + COLOUR + k, load(state, first + COLOUR + k) + weight * colour[k])
        for y in range(down):
            for x in range(across):
                plane, pixel = _cell(x, y)
                alphas[u64(y0 + y), u64(x0 + x)] = 1 - abs(state[plane + u64(LEFT), pixel])
                for k in range(CHANNELS):
                    if k < channels:
                        image[u64(y0 + y), u64(x0 + x), k] = state[plane + u64(COLOUR + k), pixel]


@kernel(parallel=True)
def blend(splats: Array, starts: Array, owners: Array, image: Array, alphas: Array, threads: int) -> Array:
    """Fill `image`, height x width x at most four channels, and `alphas`. Returns the blocks that each pair met."""
    touched = np.zeros(len(owners), np.uint64)
    for thread in prange(threads):
        tiles = np.arange(np.int64(thread), len(starts) - 1, threads)
        _blend_tiles(tiles, splats, starts, owners, touched, image, alphas)
    return touched


@kernel(inline=True)
def _pair_sums(state: Array, blocks: int, shape: tuple[float, ...], colour: tuple[float, ...]) -> Any:
    c0, c1, c2, c3 = colour
    v0 = v1 = v2 = v3 = q1 = qx = qy = qxx = qxy = qyy = spread(0)
    while blocks != 0:
        first = np.int64(trailing_zeros(blocks)) * PLANES
        blocks &= blocks - u64(1)
        dx, dy, power, alpha, weight = _absorb(state, first, shape)
        d0, d1 = load(state, first + COLOUR), load(state, first + COLOUR + 1)
        d2, d3 = load(state, first + COLOUR + 2), load(state, first + COLOUR + 3)
        own = weight * (c0 * d0 + c1 * d1 + c2 * d2 + c3 * d3)
        behind = load(state, first + BEHIND) - own
        store(state, first + BEHIND, behind)
        q = where(power >= MAX_POWER, 0, own - alpha * behind / (1 - alpha))
        v0, v1, v2, v3 = v0 + weight * d0, v1 + weight * d1, v2 + weight * d2, v3 + weight * d3
        by_x, by_y = q * dx, q * dy
        q1, qx, qy = q1 + q, qx + by_x, qy + by_y
        qxx, qxy, qyy = qxx + by_x * dx, qxy + by_x * dy, qyy + by_y * dy
    return totals((q1, qx, qy, qxx, qxy, qyy, v0, v1, v2, v3))


@kernel()
def _differentiate_tiles(
    tiles: Array, splats: Array, starts: Array, owners: Array, slots: Array, touched: Array,
    image: Array, alphas: Array, d_image: Array, d_alphas: Array, sums: Array,
) -> None:  # fmt: skip
    height, width, channels = image.shape
    state, batch = _new_state(), aligned(BATCH)
    for tile in tiles:
        x0, y0, across, down = _open_tile(state, tile, width, height)
        for y in range(down):
            for x in range(across):
                (plane, pixel), j, i = _cell(x, y), u64(y0 + y), u64(x0 + x)
                to_come = (alphas[j, i] - f32(1)) * d_alphas[j, i]
                for k in range(CHANNELS):
                    if k < channels:
                        state[plane + u64(COLOUR + k), pixel] = d_image[j, i, k]
                        to_come += image[j, i, k] * d_image[j, i, k]
                state[plane + u64(BEHIND), pixel] = to_come
        for low in range(starts[tile], starts[tile + 1], BATCH):
            count, met = _fetch(splats, owners, low, starts[tile + 1], batch), touched[low:]
            for pair in range(count):
                shape, colour = _fields(batch, pair, x0, y0)
                store(batch, pair, spread(0) if met[pair] == 0 else _pair_sums(state, met[pair], shape, colour))
            for pair in range(count):
                store(sums, slots[u64(low) + pair], load(batch, pair))


@kernel(parallel=True)
def blend_backward(
    splats: Array, starts: Array, owners: Array, slots: Array, touched: Array,
    image: Array, alphas: Array, d_image: Array, d_alphas: Array, threads: int,
) -> Array:  # fmt: skip
    """For each slot: sums of q (1, dx, dy, dx^2, dx dy, dy^2), then the colour's gradient.

    q is the gradient by the natural logarithm of a pixel's alpha. This runs front to back like the forward pass.
    `behind` is the part of the loss's first-order change that the splats still to come, and the light that passes them
    all, are responsible for.
    """
    sums: Array = aligned(len(owners))
    for thread in prange(threads):
        tiles = np.arange(np.int64(thread), len(starts) - 1, threads)
        _differentiate_tiles(tiles, splats, starts, owners, slots, touched, image, alphas, d_image, d_alphas, sums)
    return sums


@kernel(parallel=True)
def collect(
    splats: Array, first_slots: Array, sums: Array,
    d_centres: Array, d_conics: Array, d_opacities: Array, d_colours: Array,
) -> None:  # fmt: skip
    """Add up each splat's pairs, in a fixed order, and fill the last four arrays."""
    for splat in prange(len(splats)):
        q = spread(0)
        for slot in range(u64(first_slots[splat]), u64(first_slots[splat + 1])):
            q = q + load(sums, slot)
        d_centres[splat, 0] = d_centres[splat, 1] = d_opacities[splat] = 0
        if bits(magnitude(q) > 0):  # a culled splat has no fields
            a, b = splats[splat, at.XX] * f32(1 / FALL), splats[splat, at.XY] * f32(0.5 / FALL)
            d_centres[splat, 0] = -a * lane(q, 1) - b * lane(q, 2)
            d_centres[splat, 1] = -b * lane(q, 1) - splats[splat, at.YY] * f32(1 / FALL) * lane(q, 2)
            d_opacities[splat] = lane(q, 0) * np.exp2(-splats[splat, at.PEAK])
        d_conics[splat, 0], d_conics[splat, 2] = f32(-0.5) * lane(q, 3), f32(-0.5) * lane(q, 5)
        d_conics[splat, 1] = -lane(q, 4)
        for k in range(CHANNELS):
            if k < d_colours.shape[1]:
                d_colours[splat, k] = lane(q, 6 + k)
