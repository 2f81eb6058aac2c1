"""Sort splats by depth, and list the ones that touch each tile of the picture."""

import math

import numpy as np
from numba import float32 as f32
from numba import prange

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.rendering.splats.lanes import aligned

BLOCK = 4  # pixels along a block, which is one vector of lanes
SPAN = 8  # blocks along a tile, whose state fits the first-level cache
TILE = BLOCK * SPAN
CHANNELS = 4  # blended in one sweep
MIN_ALPHA = 1 / 255
RADIX_BITS = 11

# At an offset (dx, dy) from a splat, the base-2 logarithm of its alpha is PEAK - XX dx^2 - XY dx dy - YY dy^2.
# That is PEAK - XX (dx + SHEAR_X dy)^2 - REST_Y dy^2, and the same with x and y swapped.
X, Y, XX, XY, YY, PEAK, SHEAR_X, REST_Y, SHEAR_Y, REST_X, COLOUR = range(11)
FALL = 0.5 / math.log(2)
MIN_POWER = math.log2(MIN_ALPHA)


@kernel()
def depth_order(depths: Array, radii: Array) -> Array:
    """The visible splats, nearest first; a stable radix sort of the depths' bits."""
    bits, keys, count = depths.view(np.uint32), np.empty(len(depths), np.uint64), 0
    for splat in range(len(depths)):
        rank = bits[splat] ^ (0xFFFFFFFF if bits[splat] >> 31 else 0x80000000)  # orders negative floats too
        keys[count] = (np.uint64(rank) << np.uint64(32)) | np.uint64(splat)
        count += radii[splat, 0] > 0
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
    return (keys & np.uint64(0xFFFFFFFF)).astype(np.uint32)


@kernel(inline=True)
def _tiles(centre: float, reach: float, pixels: int) -> tuple[int, int]:
    """The first and one-past-last tile with a pixel centre within reach. NaN gives none."""
    low, high = np.ceil(centre - reach - f32(0.5)), np.floor(centre + reach - f32(0.5))
    if not (low <= high and low < pixels and high >= 0):
        return 0, 0
    return int(max(low, f32(0))) // TILE, int(min(high, f32(pixels - 1))) // TILE + 1


@kernel(parallel=True)
def pack(
    radii: Array, centres: Array, conics: Array, opacities: Array, colours: Array, width: int, height: int
) -> tuple[Array, Array]:
    """Each visible splat's fields in one cache line, and the tiles (x0, x1, y0, y1) in which it can be seen."""
    splats, boxes = aligned(len(radii)), np.zeros((len(radii), 4), np.int32)
    for splat in prange(len(radii)):
        if radii[splat, 0] == 0:
            continue
        x, y, peak = centres[splat, 0], centres[splat, 1], np.log2(opacities[splat])
        a, b, c = np.float64(conics[splat, 0]), np.float64(conics[splat, 1]), np.float64(conics[splat, 2])
        # A long thin splat's determinant can round to below zero. Its box is then the whole picture.
        determinant = max(float(a * c - b * b), 1e-30)
        level = (peak - MIN_POWER) / (FALL * determinant)
        x0, x1 = _tiles(x, f32(np.sqrt(level * c)), width)
        y0, y1 = _tiles(y, f32(np.sqrt(level * a)), height)
        if x1 > x0 and y1 > y0:
            boxes[splat, 0], boxes[splat, 1], boxes[splat, 2], boxes[splat, 3] = x0, x1, y0, y1
        splats[splat, X], splats[splat, Y], splats[splat, PEAK] = x, y, peak
        splats[splat, XX], splats[splat, XY], splats[splat, YY] = FALL * a, 2 * FALL * b, FALL * c
        splats[splat, SHEAR_X], splats[splat, REST_Y] = b / a, FALL * determinant / a
        splats[splat, SHEAR_Y], splats[splat, REST_X] = b / c, FALL * determinant / c
        for k in range(CHANNELS):
            splats[splat, COLOUR + k] = colours[splat, k] if k < colours.shape[1] else 0
    return splats, boxes


@kernel(parallel=True)
def tile_lists(order: Array, boxes: Array, columns: int, rows: int, threads: int) -> tuple[Array, Array, Array, Array]:
    """List the (splat, tile) pairs twice: by tile and depth, to blend them, and by splat, to add up their gradients.

    Returns each tile's first pair, each pair's splat, each pair's slot, and each splat's first slot.
    """
    first_slots = np.empty(len(boxes) + 1, np.int64)
    first_slots[0] = 0
    for splat in range(len(boxes)):
        area = (boxes[splat, 1] - boxes[splat, 0]) * (boxes[splat, 3] - boxes[splat, 2])
        first_slots[splat + 1] = first_slots[splat] + area
    spans, firsts = np.empty((len(order), 4), np.int32), np.empty(len(order), np.int64)
    for rank in prange(len(order)):  # with no branch here, the waits for memory overlap
        firsts[rank] = first_slots[order[rank]]
        for k in range(4):
            spans[rank, k] = boxes[order[rank], k]
    share, tiles = len(order) // threads + 1, columns * rows
    cursors = np.zeros((threads, tiles + 8), np.int64)  # threads keep a cache line apart
    for thread in prange(threads):
        for rank in range(np.uint64(thread * share), np.uint64(min((thread + 1) * share, len(order)))):
            for row in range(spans[rank, 2], spans[rank, 3]):
                for column in range(spans[rank, 0], spans[rank, 1]):
                    cursors[thread, row * columns + column] += 1
    starts = np.empty(tiles + 1, np.int64)
    starts[0] = 0
    for tile in range(tiles):
        starts[tile + 1] = starts[tile]
        for part in range(threads):
            cursors[part, tile], starts[tile + 1] = starts[tile + 1], starts[tile + 1] + cursors[part, tile]
    owners, slots = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.int64)
    for thread in prange(threads):
        for rank in range(np.uint64(thread * share), np.uint64(min((thread + 1) * share, len(order)))):
            slot = firsts[rank]
            for row in range(spans[rank, 2], spans[rank, 3]):
                for column in range(spans[rank, 0], spans[rank, 1]):
                    pair = cursors[thread, row * columns + column]
                    cursors[thread, row * columns + column] = pair + 1
                    owners[pair], slots[pair] = order[rank], slot
                    slot += 1
    return starts, owners, slots, first_slots
