"""Antialias a picture along the mesh's silhouette edges, which gives it gradients to where those edges lie.

An edge between a face that looks at the camera and one that looks away passes between pairs of neighbouring pixels.
The pixel that it cuts takes that share of its colour from the other. Steep edges act along rows, and the rest along
columns.
"""

import torch
from torch import Tensor

from viewbench.rendering.meshes.raster import Raster, gather_at, take


def _outline_edges(raster: Raster, twins: Tensor) -> tuple[Tensor, Tensor]:
    """Their views, and their two vertices in the order of the face that looks at the camera."""
    faces, facing = raster.faces, raster.facing
    beyond = take(facing, twins // 3).view(len(facing), -1, 3)
    view, face, corner = (facing[..., None] & ~beyond).nonzero().T
    return view, torch.stack([faces[corner, face], faces[(corner + 1) % 3, face]])


def _crossings(raster: Raster, twins: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each pair of pixels that a visible edge parts: the inner, the outer, and how far out from the inner it is."""
    _, height, width = raster.ids.shape
    view, ends = _outline_edges(raster, twins)
    x, y, nearness = take(raster.screen.flatten(1), ends + view * raster.screen.shape[2])
    steep = (y[1] - y[0]).abs() > (x[1] - x[0]).abs()
    along, across = y.where(steep, x), x.where(steep, y)
    first, last = (along.detach().sort(0).values - 0.5).ceil().long()
    counts = last - first
    edge = torch.repeat_interleave(counts)
    line = first[edge] + torch.arange(len(edge), device=edge.device) - (counts.cumsum(0) - counts)[edge]
    along, across, nearness = take(torch.cat([along, across, nearness]), edge).view(3, 2, -1)
    steep, share = steep[edge], (line + 0.5 - along[0]) / (along[1] - along[0])
    place = across[0].lerp(across[1], share) - 0.5
    before = place.detach().floor().long()
    forwards = (along[1] > along[0]) != steep  # whether the outside lies towards the higher index
    stride = torch.where(steep, 1, width)
    pixel = view[edge] * (height * width) + line * (1 + width - stride) + before * stride
    inner, outer = pixel + stride * ~forwards, pixel + stride * forwards
    reach = torch.where(forwards, place - before, 1 - (place - before))
    lines, places = torch.where(steep, height, width), torch.where(steep, width, height)
    within = (line >= 0) & (line < lines) & (before >= 0) & (before < places - 1)
    buffer = raster.nearness.flatten()
    inside, outside = buffer[inner * within], buffer[outer * within]
    seen = (within & (outside < nearness[0].lerp(nearness[1], share)) & (outside < inside)).nonzero()[:, 0]
    # Of several edges between the same two pixels, the outermost bounds the surface.
    pairs = 2 * (inner + outer)[seen] + steep[seen]
    order = (pairs.double() + reach.detach()[seen].double() / 2).argsort(stable=True)
    kept = seen[order[pairs[order].diff(append=pairs.new_full((1,), -1)) != 0]]
    return inner[kept], outer[kept], reach[kept]


def antialias(raster: Raster, values: Tensor, twins: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the pixels that the mesh now touches, and their values, times the coverage; it is the last channel.

    `values` is channel x covered pixel. The mesh is closed, and `twins` pairs its half-edges.
    """
    inner, outer, reach = _crossings(raster, twins)
    pixels = torch.cat([raster.pixels, outer[raster.ids.flatten()[outer] < 0].unique()])
    slots = pixels.new_empty(raster.ids.numel())
    slots[pixels] = torch.arange(len(pixels), device=pixels.device)
    inner, outer = slots[inner], slots[outer]
    values = torch.cat([values, torch.ones_like(values[:1])])
    values = torch.nn.functional.pad(values, (0, len(pixels) - values.shape[1]))
    inside, outside = take(values, torch.stack([inner, outer])).unbind(1)
    changes = (reach - 0.5) * (inside - outside)
    return pixels, values + gather_at(outer.where(reach > 0.5, inner), changes, len(pixels))
