"""The three steps of rasterisation as autograd functions. Each has a leading camera axis."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from viewbench.core.images import Array
from viewbench.core.jit import use_threads
from viewbench.rendering.splats import binning, blending, projection, shading
from viewbench.rendering.splats.binning import CHANNELS, TILE


def _arrays(*tensors: Tensor) -> list[Array]:
    """Contiguous views, so that each kernel is compiled for one layout."""
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def _zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.zeros(shape, dtype=dtype)


class Project(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, means: Tensor, quats: Tensor, scales: Tensor, opacities: Tensor, views: Tensor, lenses: Tensor,
        frame: tuple[int, int, bool], limits: tuple[float, float, float, float],
    ) -> tuple[Tensor, ...]:  # fmt: skip
        use_threads(torch.get_num_threads())
        shape = len(views), len(means)
        outputs = _zeros(*shape, 2, dtype=torch.int32), _zeros(*shape, 2), _zeros(*shape), _zeros(*shape, 3)
        splats = _arrays(means, quats, scales, opacities)
        for view, lens, *filled in zip(*_arrays(views, lenses, *outputs), strict=True):
            projection.project(*splats, view, lens, *frame, *limits, *filled)
        ctx.save_for_backward(means, quats, scales, views, lenses, outputs[0], outputs[3])
        ctx.frame = frame
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, _radii: Tensor, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        splats = _arrays(*ctx.saved_tensors[:3])
        gradients = [_zeros(*each.shape) for each in splats]
        for view, lens, *rest in zip(*_arrays(*ctx.saved_tensors[3:], *d_outputs), strict=True):
            projection.project_backward(*splats, view, lens, *ctx.frame, *rest, *_arrays(*gradients))
        return *gradients, None, None, None, None, None


class Shade(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, means: Tensor, coefficients: Tensor, count: int, eyes: Tensor, radii: Tensor) -> Tensor:
        colours = _zeros(len(eyes), len(means), coefficients.shape[-1])
        splats = _arrays(means, coefficients)
        for camera in zip(*_arrays(eyes, radii, colours), strict=True):
            shading.shade(*splats, count, *camera)
        ctx.save_for_backward(means, coefficients, eyes, colours)
        ctx.count = count
        return colours

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_colours: Tensor) -> tuple[Tensor | None, ...]:
        splats = _arrays(*ctx.saved_tensors[:2])
        gradients = [_zeros(*each.shape) for each in splats]
        for camera in zip(*_arrays(*ctx.saved_tensors[2:], d_colours), strict=True):
            shading.shade_backward(*splats, ctx.count, *camera, *_arrays(*gradients))
        return *gradients, None, None, None


class Blend(torch.autograd.Function):
    """Takes at most four channels."""

    @staticmethod
    def forward(
        ctx: Any, centres: Tensor, conics: Tensor, opacities: Tensor, colours: Tensor, depths: Tensor, radii: Tensor,
        width: int, height: int,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        threads = use_threads(torch.get_num_threads())
        images = torch.empty(len(centres), height, width, colours.shape[-1], dtype=torch.float32)
        alphas = torch.empty(len(centres), height, width, dtype=torch.float32)
        ctx.cameras, ctx.count = [], centres.shape[1]
        for *shapes, colour, depth, radius, image, alpha in zip(
            *_arrays(centres, conics, opacities, colours, depths, radii, images, alphas), strict=True
        ):
            order = binning.depth_order(depth, radius)
            splats = blending.gather(order, *shapes, colour)
            boxes = binning.block_boxes(splats, width, height)
            starts, ranks, slots, first_slots = binning.tile_lists(boxes, -(-width // TILE), -(-height // TILE))
            blending.blend(splats, boxes, starts, ranks, image, alpha, threads)
            ctx.cameras.append((order, first_slots, (splats, boxes, starts, ranks, slots)))
        ctx.save_for_backward(images, alphas)
        return images, alphas

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_images: Tensor, d_alphas: Tensor) -> tuple[Tensor | None, ...]:
        threads = use_threads(torch.get_num_threads())
        gradients = _zeros(len(d_images), ctx.count, blending.FIELDS)
        for (order, first_slots, lists), d_splats, *pictures in zip(
            ctx.cameras, *_arrays(gradients, *ctx.saved_tensors, d_images, d_alphas), strict=True
        ):
            d_pairs = np.zeros((first_slots[-1], blending.FIELDS), np.float32)
            blending.blend_backward(*lists, *pictures, d_pairs, threads)
            blending.scatter(order, first_slots, d_pairs, d_splats)
        d_centres, d_conics, d_opacities, d_colours = gradients.split([2, 3, 1, CHANNELS], -1)
        return d_centres, d_conics, d_opacities[..., 0], d_colours[..., : d_images.shape[-1]], None, None, None, None
