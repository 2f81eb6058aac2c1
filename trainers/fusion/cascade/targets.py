"""The six views as a mesh is fitted to them: at one size, cut to the object, and with a trust in each normal."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from viewbench.core.images import Array
from viewbench.datasets.sixview import SixViews
from viewbench.geometry.cameras import ORTHO_WIDTH
from viewbench.rendering.meshes.raster import Rig
from viewbench.trainers.fusion.cascade.settings import CascadeSettings
from viewbench.trainers.fusion.trust import geometry_weights

MARGIN = 1 / 32  # of the picture's width, round the object
CONTRAST = 1.3  # a mask's edge is softer than a pixel's square would make it


class Targets:
    def __init__(
        self, given: SixViews, size: int, view_weights: Array, settings: CascadeSettings, device: torch.device
    ) -> None:
        views, self.size, self.pixel = given.resized(size), size, ORTHO_WIDTH / size
        masks = np.clip(0.5 + CONTRAST * max(1, size / given.size) * (views.masks - 0.5), 0, 1)
        found = np.argwhere(views.masks.max(0) > 0.3)
        (top, left), (bottom, right) = np.clip(
            [found.min(0) - MARGIN * size, found.max(0) + 1 + MARGIN * size], 0, size
        ).astype(int)
        corner = np.array([[0, 0, left], [0, 0, top], [0, 0, 0]])
        cameras = [
            replace(each, intrinsics=each.intrinsics - corner, width=int(right - left), height=int(bottom - top))
            for each in views.cameras
        ]
        self.rig = Rig.of(cameras, device)

        def tensor(values: Array) -> Tensor:
            return torch.tensor(values[:, top:bottom, left:right], dtype=torch.float32, device=device).movedim(-1, 0)

        normals, mask = tensor(views.normals), tensor(masks[..., None])
        cosines = (normals * tensor(np.array([each.rays()[1] for each in views.cameras]))).sum(0)
        # The mean weight of a sphere's pixels is 2, so both ways leave the losses in the same balance.
        trust = geometry_weights(cosines, settings.max_cosine) / 2 if settings.geometry_aware else 1
        each_view = mask.new_tensor(view_weights)[:, None, None].expand_as(mask)
        self.pictures = torch.cat([normals, mask * trust * each_view, mask, each_view]).contiguous()
        """Channel x view x height x width: the normal, its weight, the mask, and its weight."""
