"""Which face is nearest at each pixel's centre: a Numba kernel on the CPU, and plain torch elsewhere."""

import math

import numpy as np
import torch
from torch import Tensor

from viewbench.core.images import Array
from viewbench.core.jit import kernel
from viewbench.rendering.tensors import arrays

PAIRS_AT_ONCE = 2**24  # of a face and a pixel in its box


@kernel()
def _draw(screen: Array, faces: Array, ids: Array, nearness: Array, turns: Array) -> None:
    views, height, width = ids.shape
    for view in range(views):
        xs, ys, qs = screen[0, view], screen[1, view], screen[2, view]
        for face in range(faces.shape[1]):
            a, b, c = faces[0, face], faces[1, face], faces[2, face]
            # Doubles hold these products exactly, so two faces agree on the side of their edge that a pixel is on.
            xa, xb, xc = np.float64(xs[a]), np.float64(xs[b]), np.float64(xs[c])
            ya, yb, yc = np.float64(ys[a]), np.float64(ys[b]), np.float64(ys[c])
            area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
            turns[view, face] = area < 0
            left, right = math.ceil(min(xa, xb, xc) - 0.5), math.floor(max(xa, xb, xc) - 0.5)
            top, bottom = math.ceil(min(ya, yb, yc) - 0.5), math.floor(max(ya, yb, yc) - 0.5)
            if area == 0:
                continue
            scale = 1 / area
            for row in range(max(top, 0), min(bottom + 1, height)):
                da, db, dc = ya - (row + 0.5), yb - (row + 0.5), yc - (row + 0.5)
                for column in range(max(left, 0), min(right + 1, width)):
                    ea, eb, ec = xa - (column + 0.5), xb - (column + 0.5), xc - (column + 0.5)
                    wa, wb, wc = (eb * dc - ec * db) * scale, (ec * da - ea * dc) * scale, (ea * db - eb * da) * scale
                    if min(wa, wb, wc) >= 0:
                        near = np.float32(wa * qs[a] + wb * qs[b] + wc * qs[c])
                        if near > nearness[view, row, column]:
                            nearness[view, row, column], ids[view, row, column] = near, face


def corner_areas(x: Tensor, y: Tensor) -> Tensor:
    """Twice the signed area that the origin spans with the edge opposite each corner; corners come first."""
    (xa, xb, xc), (ya, yb, yc) = x, y
    return torch.stack([xb * yc - xc * yb, xc * ya - xa * yc, xa * yb - xb * ya])


def draw_in_torch(screen: Tensor, faces: Tensor, ids: Tensor, nearness: Tensor, turns: Tensor) -> None:
    """Tests each pixel in each face's box, and keeps the largest of keys that order by nearness and then by face."""
    (_, height, width), count = ids.shape, faces.shape[1]
    x, y, near = screen[:, :, faces].transpose(1, 2).flatten(2).double()
    areas = corner_areas(x - x[0], y - y[0])[0]
    turns.copy_((areas < 0).view_as(turns))
    left, top = ((each.amin(0) - 0.5).ceil().long().clamp(min=0) for each in (x, y))
    across = ((x.amax(0) - 0.5).floor().long().clamp(max=width - 1) + 1 - left).clamp(min=0)
    down = ((y.amax(0) - 0.5).floor().long().clamp(max=height - 1) + 1 - top).clamp(min=0)
    sizes = across * down * (areas != 0)
    ends, nothing = sizes.cumsum(0), torch.iinfo(torch.int64).min
    keys, total = ids.new_full((ids.numel(),), nothing), int(ends[-1])
    for first in range(0, total, PAIRS_AT_ONCE):
        pairs = torch.arange(first, min(first + PAIRS_AT_ONCE, total), device=ids.device)
        box = torch.searchsorted(ends, pairs, right=True)
        place = pairs - ends[box] + sizes[box]
        row, column = top[box] + place // across[box], left[box] + place % across[box]
        weights = corner_areas(x[:, box] - (column + 0.5), y[:, box] - (row + 0.5)) / areas[box]
        bits = (weights * near[:, box]).sum(0).float().view(torch.int32)
        key = (_in_order(bits).long() << 32) + (count - 1 - box % count)
        pixel = (box // count * height + row) * width + column
        keys.scatter_reduce_(0, pixel, key.where(weights.amin(0) >= 0, nothing), "amax")
    keys = keys.view_as(ids)
    ids.copy_((count - 1 - (keys & 0xFFFFFFFF)).where(keys != nothing, -1))
    nearness.copy_(_in_order((keys >> 32).int()).view(torch.float32).where(keys != nothing, -math.inf))


def _in_order(bits: Tensor) -> Tensor:
    """Between the bits of floats and integers that sort as they do, either way."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def nearest_faces(screen: Tensor, faces: Tensor, height: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """`screen` is (x, y, nearness) x view x vertex. Both sides of a face are drawn, and a tie goes to the first.

    Returns each pixel's face, or -1, and its nearness, or -inf; and for view x face, whether it faces the camera.
    """
    ids = faces.new_full((screen.shape[1], height, width), -1)
    nearness = torch.full_like(ids, -math.inf, dtype=torch.float32)
    turns = faces.new_empty((screen.shape[1], faces.shape[1]), dtype=torch.bool)
    if screen.is_cpu:
        _draw(*arrays(screen.float(), faces, ids, nearness, turns))
    else:
        draw_in_torch(screen.detach().float(), faces, ids, nearness, turns)
    return ids, nearness, turns
