"""Sort splats by depth, and list the ones that touch each tile of the picture."""

import numpy as np
from numba import float32 as f32
from numba import prange

from viewbench.core.images import Array
from viewbench.core.jit import kernel

BLOCK = 4  # pixels along a block, which is one vector of lanes
SPAN = 8  # blocks along a tile, whose state fits the first-level cache
TILE = BLOCK * SPAN
CHANNELS = 4  # blended in one sweep
MIN_ALPHA = 1 / 255
RADIX_BITS = 11


@kernel()
def depth_order(depths: Array, radii: Array) -> Array:
    """The visible splats, nearest first; a stable radix sort of the depths' bits."""
    bits, keys, count = depths.view(np.uint32), np.empty(len(depths), np.uint64), 0
    for splat in range(len(depths)):
        if radii[splat, 0] > 0:
            rank = bits[splat] ^ (0xFFFFFFFF if bits[splat] >> 31 else 0x80000000)  # orders negative floats too
            keys[count] = (np.uint64(rank) << np.uint64(32)) | np.uint64(splat)
            count += 1
    keys, spare = keys[:count], np.empty(count, np.uint64)
    digits = np.uint64(2**RADIX_BITS - 1)
    for low in range(32, 64, RADIX_BITS):
        shift, starts = np.uint64(low), np.zeros(2**RADIX_BITS + 1, np.uint64)
        for key in keys:
            starts[((key >> shift) & digits) + np.uint64(1)] += np.uint64(1)
        starts = np.cumsum(starts)
        for key in keys:
            digit = (key >> shift) & digits
            spare[starts[digit]] = key
            starts[digit] += np.uint64(1)
        keys, spare = spare, keys
    return (keys & np.uint64(0xFFFFFFFF)).astype(np.int32)


@kernel(inline=True)
def _blocks(centre: float, reach: float, pixels: int) -> tuple[int, int]:
    """The first and one-past-last block with a pixel centre within reach. NaN gives none."""
    low, high = np.ceil(centre - reach - f32(0.5)), np.floor(centre + reach - f32(0.5))
    if not (low <= high and low < pixels and high >= 0):
        return 0, 0
    return int(max(low, f32(0))) // BLOCK, int(min(high, f32(pixels - 1))) // BLOCK + 1


@kernel(parallel=True)
def block_boxes(splats: Array, width: int, height: int) -> Array:
    """For each gathered splat, the blocks (x0, x1, y0, y1) outside which its alpha is below the threshold."""
    boxes = np.zeros((len(splats), 4), np.int32)
    for rank in prange(len(splats)):
        a, b, c = np.float64(splats[rank, 2]), np.float64(splats[rank, 3]), np.float64(splats[rank, 4])
        # A long thin splat's determinant can round to below zero. Its box is then the whole picture.
        level = 2 * np.log(splats[rank, 5] * f32(1 / MIN_ALPHA)) / max(a * c - b * b, 1e-30)
        x0, x1 = _blocks(splats[rank, 0], f32(np.sqrt(level * c)), width)
        y0, y1 = _blocks(splats[rank, 1], f32(np.sqrt(level * a)), height)
        if x1 > x0 and y1 > y0:
            boxes[rank, 0], boxes[rank, 1], boxes[rank, 2], boxes[rank, 3] = x0, x1, y0, y1
    return boxes


@kernel()
def tile_lists(boxes: Array, columns: int, rows: int) -> tuple[Array, Array, Array, Array]:
    """List the (splat, tile) pairs twice: by tile, to blend them, and by splat, to add up their gradients.

    Returns each tile's first pair; each pair's rank in depth; each pair's slot; and each rank's first slot.
    """
    starts, first_slots = np.zeros(columns * rows + 1, np.int64), np.zeros(len(boxes) + 1, np.int64)
    for rank in range(len(boxes)):
        slot = first_slots[rank]
        for row in range(boxes[rank, 2] // SPAN, (boxes[rank, 3] + SPAN - 1) // SPAN):
            for column in range(boxes[rank, 0] // SPAN, (boxes[rank, 1] + SPAN - 1) // SPAN):
                starts[row * columns + column + 1] += 1
                slot += 1
        first_slots[rank + 1] = slot
    starts = np.cumsum(starts)
    cursors, ranks, slots = starts.copy(), np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int64)
    for rank in range(len(boxes)):
        slot = first_slots[rank]
        for row in range(boxes[rank, 2] // SPAN, (boxes[rank, 3] + SPAN - 1) // SPAN):
            for column in range(boxes[rank, 0] // SPAN, (boxes[rank, 1] + SPAN - 1) // SPAN):
                pair = cursors[row * columns + column]
                cursors[row * columns + column] += 1
                ranks[pair], slots[pair] = rank, slot
                slot += 1
    return starts, ranks, slots, first_slots
