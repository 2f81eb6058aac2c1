"""Blend 2-D splats front to back, and carry a loss's gradient back to them.

A tile's state is kept block by block, as planes of sixteen lanes. A pixel that has stopped taking splats keeps its
transmittance negated. Each (splat, tile) pair has its own gradient slot, so the thread count never changes a sum.
"""

from typing import Any

import numpy as np
from numba import float32 as f32
from numba import prange

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.rendering.splats.binning import BLOCK, CHANNELS, MIN_ALPHA, SPAN, TILE
from viewbench.rendering.splats.lanes import WIDTH, any_lane, exp2, load, maximum, minimum, spread, store, total, where

MAX_ALPHA = 0.99
MIN_TRANSMITTANCE = 1e-4
FIELDS = 6 + CHANNELS  # of a splat, and of its gradient: centre, conic, opacity, colour
PLANES = 2 + CHANNELS  # of a block: transmittance; the loss still to come (backward only); colour, or its gradient
LOG2_E = 1.4426950408889634


@kernel(parallel=True)
def gather(order: Array, centres: Array, conics: Array, opacities: Array, colours: Array) -> Array:
    """The fields of each splat side by side, in depth order."""
    splats = np.zeros((len(order), FIELDS), np.float32)
    for rank in prange(len(order)):
        splat = order[rank]
        splats[rank, 0], splats[rank, 1], splats[rank, 5] = centres[splat, 0], centres[splat, 1], opacities[splat]
        for k in range(3):
            splats[rank, 2 + k] = conics[splat, k]
        for k in range(colours.shape[1]):
            splats[rank, 6 + k] = colours[splat, k]
    return splats


@kernel(inline=True)
def _scratch() -> tuple[Array, Any, Any]:
    """A tile's state, aligned to a cache line, and the centres of a block's pixels."""
    memory = np.zeros(WIDTH * (SPAN * SPAN * PLANES + 1), np.float32)
    skip = np.int64(memory.ctypes.data) // 4 * -1 % WIDTH
    centres = np.empty(2 * WIDTH, np.float32)
    for lane in range(WIDTH):
        centres[lane], centres[WIDTH + lane] = lane % BLOCK + 0.5, lane // BLOCK + 0.5
    return memory[skip:], load(centres, 0), load(centres, 1)


@kernel(inline=True)
def _cell(x: int, y: int) -> int:
    """Where the first plane holds pixel (x, y) of a tile."""
    return ((y // BLOCK) * SPAN + x // BLOCK) * PLANES * WIDTH + (y % BLOCK) * BLOCK + x % BLOCK


@kernel(inline=True)
def _absorb(power: Any, opacity: float, left: Any) -> tuple[Any, Any]:
    """A splat's alpha where it is blended and 0 elsewhere, and the transmittance after it."""
    alpha = minimum(opacity * exp2(maximum(minimum(power, 0), -100)), MAX_ALPHA)
    touched = (alpha >= MIN_ALPHA) & (left > 0)
    after = left - left * alpha
    blended = touched & (after > MIN_TRANSMITTANCE)
    return where(blended, alpha, 0), where(blended, after, where(touched, 0 - left, left))


@kernel(inline=True)
def _finished(state: Array) -> bool:
    most = spread(0)
    for block in range(SPAN * SPAN):
        most = maximum(most, load(state, block * PLANES))
    return not any_lane(most > 0)


@kernel(parallel=True)
def blend(splats: Array, boxes: Array, starts: Array, ranks: Array, image: Array, alphas: Array, threads: int) -> None:
    """Fill `image`, height x width x at most four channels, and `alphas`, height x width."""
    height, width, channels = image.shape
    columns = (width + TILE - 1) // TILE
    for thread in prange(threads):
        state, lane_x, lane_y = _scratch()
        for tile in range(thread, len(starts) - 1, threads):
            left_block, top_block = tile % columns * SPAN, tile // columns * SPAN
            x0, y0 = left_block * BLOCK, top_block * BLOCK
            state[:] = 0
            for y in range(min(TILE, height - y0)):
                for x in range(min(TILE, width - x0)):
                    state[_cell(x, y)] = 1
            for pair in range(starts[tile], starts[tile + 1]):
                if (pair - starts[tile]) % 64 == 63 and _finished(state):
                    break
                rank = np.uint64(ranks[pair])
                xx, xy, yy = (
                    splats[rank, 2] * f32(-LOG2_E / 2),
                    splats[rank, 3] * f32(-LOG2_E),
                    splats[rank, 4] * f32(-LOG2_E / 2),
                )
                x, y, opacity = splats[rank, 0], splats[rank, 1], splats[rank, 5]
                c0, c1, c2, c3 = splats[rank, 6], splats[rank, 7], splats[rank, 8], splats[rank, 9]
                first, last = max(boxes[rank, 0], left_block), min(boxes[rank, 1], left_block + SPAN)
                for row in range(max(boxes[rank, 2], top_block), min(boxes[rank, 3], top_block + SPAN)):
                    dy = (y - f32(row * BLOCK)) - lane_y
                    linear, constant = xy * dy, yy * dy * dy
                    for column in range(first, last):
                        at = ((row - top_block) * SPAN + column - left_block) * PLANES
                        dx, left = (x - f32(column * BLOCK)) - lane_x, load(state, at)
                        alpha, after = _absorb((xx * dx + linear) * dx + constant, opacity, left)
                        weight = alpha * left
                        store(state, at, after)
                        store(state, at + 2, load(state, at + 2) + weight * c0)
                        store(state, at + 3, load(state, at + 3) + weight * c1)
                        store(state, at + 4, load(state, at + 4) + weight * c2)
                        store(state, at + 5, load(state, at + 5) + weight * c3)
            for j in range(min(TILE, height - y0)):
                for i in range(min(TILE, width - x0)):
                    cell = _cell(i, j)
                    alphas[y0 + j, x0 + i] = 1 - abs(state[cell])
                    for k in range(channels):
                        image[y0 + j, x0 + i, k] = state[cell + (2 + k) * WIDTH]


@kernel(parallel=True)
def blend_backward(
    splats: Array, boxes: Array, starts: Array, ranks: Array, slots: Array,
    image: Array, alphas: Array, d_image: Array, d_alphas: Array, d_pairs: Array, threads: int,
) -> None:  # fmt: skip
    """Fill `d_pairs`, slot x field, which comes in zeroed.

    This runs front to back like the forward pass. `behind` is the part of the loss's first-order change that the
    splats still to come, and the light that passes them all, are responsible for.
    """
    height, width, channels = image.shape
    columns = (width + TILE - 1) // TILE
    for thread in prange(threads):
        state, lane_x, lane_y = _scratch()
        for tile in range(thread, len(starts) - 1, threads):
            left_block, top_block = tile % columns * SPAN, tile // columns * SPAN
            x0, y0 = left_block * BLOCK, top_block * BLOCK
            state[:] = 0
            for j in range(min(TILE, height - y0)):
                for i in range(min(TILE, width - x0)):
                    cell, to_come = _cell(i, j), (alphas[y0 + j, x0 + i] - f32(1)) * d_alphas[y0 + j, x0 + i]
                    for k in range(channels):
                        state[cell + (2 + k) * WIDTH] = d_image[y0 + j, x0 + i, k]
                        to_come += image[y0 + j, x0 + i, k] * d_image[y0 + j, x0 + i, k]
                    state[cell], state[cell + WIDTH] = 1, to_come
            for pair in range(starts[tile], starts[tile + 1]):
                if (pair - starts[tile]) % 64 == 63 and _finished(state):
                    break
                rank, slot = np.uint64(ranks[pair]), np.uint64(slots[pair])
                a, b, c = splats[rank, 2], splats[rank, 3], splats[rank, 4]
                xx, xy, yy = a * f32(-LOG2_E / 2), b * f32(-LOG2_E), c * f32(-LOG2_E / 2)
                x, y, opacity = splats[rank, 0], splats[rank, 1], splats[rank, 5]
                c0, c1, c2, c3 = splats[rank, 6], splats[rank, 7], splats[rank, 8], splats[rank, 9]
                v0 = v1 = v2 = v3 = q1 = qx = qy = qxx = qxy = qyy = spread(0)
                first, last = max(boxes[rank, 0], left_block), min(boxes[rank, 1], left_block + SPAN)
                for row in range(max(boxes[rank, 2], top_block), min(boxes[rank, 3], top_block + SPAN)):
                    dy = (y - f32(row * BLOCK)) - lane_y
                    linear, constant = xy * dy, yy * dy * dy
                    row_q = row_qx = spread(0)
                    for column in range(first, last):
                        at = ((row - top_block) * SPAN + column - left_block) * PLANES
                        dx, left = (x - f32(column * BLOCK)) - lane_x, load(state, at)
                        alpha, after = _absorb((xx * dx + linear) * dx + constant, opacity, left)
                        d0, d1, d2, d3 = (
                            load(state, at + 2),
                            load(state, at + 3),
                            load(state, at + 4),
                            load(state, at + 5),
                        )
                        weight = alpha * left
                        own = weight * (c0 * d0 + c1 * d1 + c2 * d2 + c3 * d3)
                        behind = load(state, at + 1) - own
                        store(state, at, after)
                        store(state, at + 1, behind)
                        q = where(alpha >= MAX_ALPHA, 0, own - alpha * behind / (1 - alpha))  # by the log of alpha
                        v0, v1, v2, v3 = v0 + weight * d0, v1 + weight * d1, v2 + weight * d2, v3 + weight * d3
                        row_q, row_qx, qxx = row_q + q, row_qx + q * dx, qxx + q * dx * dx
                    q1, qx, qy = q1 + row_q, qx + row_qx, qy + row_q * dy
                    qxy, qyy = qxy + row_qx * dy, qyy + row_q * dy * dy
                sum_x, sum_y = total(qx), total(qy)
                d_pairs[slot, 0], d_pairs[slot, 1] = -a * sum_x - b * sum_y, -b * sum_x - c * sum_y
                d_pairs[slot, 2], d_pairs[slot, 3] = f32(-0.5) * total(qxx), -total(qxy)
                d_pairs[slot, 4], d_pairs[slot, 5] = f32(-0.5) * total(qyy), total(q1) / opacity
                d_pairs[slot, 6], d_pairs[slot, 7] = total(v0), total(v1)
                d_pairs[slot, 8], d_pairs[slot, 9] = total(v2), total(v3)


@kernel(parallel=True)
def scatter(order: Array, first_slots: Array, d_pairs: Array, d_splats: Array) -> None:
    """Add each splat's pairs, in a fixed order, to its row of `d_splats`."""
    for rank in prange(len(order)):
        splat = np.uint64(order[rank])
        for slot in range(first_slots[rank], first_slots[rank + 1]):
            for k in range(FIELDS):
                d_splats[splat, k] += d_pairs[np.uint64(slot), k]
