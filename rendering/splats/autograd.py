"""The three steps of rasterisation as autograd functions. Each has a leading camera axis."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from viewbench.rendering.splats import binning, blending, projection, shading
from viewbench.rendering.splats.binning import TILE
from viewbench.rendering.tensors import arrays, share_threads, zeros


class Project(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, means: Tensor, quats: Tensor, scales: Tensor, opacities: Tensor, views: Tensor, lenses: Tensor,
        frame: tuple[int, int, bool], limits: tuple[float, float, float, float],
    ) -> tuple[Tensor, ...]:  # fmt: skip
        share_threads()
        shape = len(views), len(means)
        outputs = zeros(*shape, 2, dtype=np.int32), zeros(*shape, 2), zeros(*shape), zeros(*shape, 3)
        splats = arrays(means, quats, scales, opacities)
        for view, lens, *filled in zip(*arrays(views, lenses, *outputs), strict=True):
            projection.project(*splats, view, lens, *frame, *limits, *filled)
        ctx.save_for_backward(means, quats, scales, views, lenses, outputs[0], outputs[3])
        ctx.frame = frame
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, _radii: Tensor, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        splats = arrays(*ctx.saved_tensors[:3])
        gradients = [zeros(*each.shape) for each in splats]
        for view, lens, *rest in zip(*arrays(*ctx.saved_tensors[3:], *d_outputs), strict=True):
            projection.project_backward(*splats, view, lens, *ctx.frame, *rest, *arrays(*gradients))
        return *gradients, None, None, None, None, None


class Shade(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, means: Tensor, coefficients: Tensor, count: int, eyes: Tensor, radii: Tensor) -> Tensor:
        colours = zeros(len(eyes), len(means), coefficients.shape[-1])
        splats = arrays(means, coefficients)
        for camera in zip(*arrays(eyes, radii, colours), strict=True):
            shading.shade(*splats, count, *camera)
        ctx.save_for_backward(means, coefficients, eyes, colours)
        ctx.count = count
        return colours

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_colours: Tensor) -> tuple[Tensor | None, ...]:
        splats = arrays(*ctx.saved_tensors[:2])
        gradients = [zeros(*each.shape) for each in splats]
        for camera in zip(*arrays(*ctx.saved_tensors[2:], d_colours), strict=True):
            shading.shade_backward(*splats, ctx.count, *camera, *arrays(*gradients))
        return *gradients, None, None, None


class Blend(torch.autograd.Function):
    """Takes at most four channels."""

    @staticmethod
    def forward(
        ctx: Any, centres: Tensor, conics: Tensor, opacities: Tensor, colours: Tensor, depths: Tensor, radii: Tensor,
        width: int, height: int,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        threads = share_threads()
        images = torch.empty(len(centres), height, width, colours.shape[-1], dtype=torch.float32)
        alphas = torch.empty(len(centres), height, width, dtype=torch.float32)
        ctx.cameras = []
        for *fields, depth, image, alpha in zip(
            *arrays(radii, centres, conics, opacities, colours, depths, images, alphas), strict=True
        ):
            splats, boxes = binning.pack(*fields, width, height)
            order, grid = binning.depth_order(depth, fields[0]), (-(-width // TILE), -(-height // TILE))
            starts, owners, slots, first_slots = binning.tile_lists(order, boxes, *grid, threads)
            touched = blending.blend(splats, starts, owners, image, alpha, threads)
            ctx.cameras.append((splats, first_slots, (starts, owners, slots, touched)))
        ctx.save_for_backward(images, alphas)
        ctx.shapes = centres.shape, conics.shape, opacities.shape, colours.shape
        return images, alphas

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_images: Tensor, d_alphas: Tensor) -> tuple[Tensor | None, ...]:
        threads = share_threads()
        gradients = [torch.empty(shape, dtype=torch.float32) for shape in ctx.shapes]
        pictures, filled = arrays(*ctx.saved_tensors, d_images, d_alphas), arrays(*gradients)
        for camera, (splats, first_slots, lists) in enumerate(ctx.cameras):
            sums = blending.blend_backward(splats, *lists, *(p[camera] for p in pictures), threads)
            blending.collect(splats, first_slots, sums, *(each[camera] for each in filled))
        return *gradients, None, None, None, None
