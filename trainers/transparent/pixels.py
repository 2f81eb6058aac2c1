"""A capture's pixels as rays, in the frame in which the object lies in the unit sphere."""

import numpy as np
import torch
from torch import Tensor, nn

from viewbench.core.images import Array, to_bytes
from viewbench.datasets.scenes.scene import View
from viewbench.geometry.cameras import Camera
from viewbench.models.transparent.layers import to_srgb
from viewbench.trainers.transparent.bounds import Bounds

AT_ONCE = 2048


def rays_of(camera: Camera, bounds: Bounds, device: torch.device) -> tuple[Tensor, ...]:
    origins, directions = (each.reshape(-1, 3) for each in camera.rays())
    both = np.stack([(origins - bounds.centre) / bounds.radius, directions])
    return tuple(torch.tensor(both, dtype=torch.float32, device=device))


class Pixels:
    """By view, rows of an origin, a direction and a colour. Alpha is laid over white, and never used as a mask."""

    def __init__(self, views: list[View], bounds: Bounds, device: torch.device) -> None:
        self.views = views
        self.rows = [
            torch.cat([*rays_of(v.camera, bounds, device), torch.tensor(v.picture, device=device).view(-1, 3)], 1)
            for v in views
        ]


def draw(rows: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, ...]:
    return tuple(rows[torch.randint(len(rows), (count,), generator=generator).to(rows.device)].split(3, 1))


@torch.no_grad()
def picture_of(model: nn.Module, camera: Camera, bounds: Bounds) -> Array:
    rays = (each.split(AT_ONCE) for each in rays_of(camera, bounds, next(model.parameters()).device))
    colours = torch.cat([model(*part) for part in zip(*rays, strict=True)])
    return to_bytes(to_srgb(colours).view(camera.height, camera.width, 3).cpu().numpy())
