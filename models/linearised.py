"""The posterior of sgs+: round normals on each splat's colour, position and opacity, carried to pixels without draws.

To first order, a pixel changes by its splats' colour changes, by their shifts times the picture's slope, and by their
opacity changes times the contrast between the colours along its ray. So its variance takes one blend of the splats'
variances. Blending them as colours are blended is an upper bound, however neighbouring splats are correlated.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from viewbench.geometry.cameras import Camera
from viewbench.models.gaussians import Gaussians
from viewbench.models.posterior import view_basis

ROUNDING = 1 / (12 * 255**2)  # the variance of 8-bit rounding


@dataclass(frozen=True, eq=False)
class Sensitivity:
    picture: Tensor  # height x width x RGB, clamped
    gains: Tensor  # height x width x 3: what multiplies the variances of colour, position and opacity

    @classmethod
    @torch.no_grad()
    def of(cls, splats: Gaussians, camera: Camera, background: float) -> Self:
        basis = view_basis(splats.means, camera, splats.harmonics.shape[1])
        colours = (basis[:, None] @ splats.harmonics)[:, 0].add_(0.5).relu_()
        behind = colours.new_tensor([[background] * 3 + [background**2]])
        both = splats.rasterise(camera, torch.cat([colours, colours.square().mean(1, True)], 1), backgrounds=behind)[0]
        planes = both.movedim(-1, 0).contiguous()
        contrast = (planes[3] - planes[:3].square().mean(0)).relu_()
        grey = F.pad(planes[:3].clamp(0, 1).mean(0)[None], (1, 1, 1, 1), "replicate")[0]
        across, down = grey[:, 2:] - grey[:, :-2], grey[2:] - grey[:-2]
        across, down = across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
        slope = (across.square() + down.square()) / 64  # Sobel's, for each pixel
        return cls(both[..., :3].clamp(0, 1), torch.stack([torch.ones_like(slope), slope, contrast], -1))


@dataclass(frozen=True, eq=False)
class Linearised:
    """The normals' means are the splats' own values."""

    log_deviations: Tensor  # N x 3: of colour, of position (in `units`) and of the opacity's logit
    by_place: Tensor  # N x 3: how the first of those changes as the camera moves
    log_behind: Tensor  # 1 x 1: the deviation of the background's colour
    units: Tensor  # N: the width of a pixel at each splat, for the nearest training camera
    rig: Tensor  # 4: the training cameras' mean position, and the distance of the farthest from it

    @staticmethod
    def frame(splats: Gaussians, cameras: list[Camera]) -> tuple[Tensor, Tensor]:
        """`units` and `rig`."""
        positions = np.array([camera.position for camera in cameras])
        units = torch.full_like(splats.logits, torch.inf)
        for camera, position in zip(cameras, splats.means.new_tensor(positions), strict=True):
            units = units.minimum((splats.means - position).norm(dim=1) / camera.intrinsics[0, 0])
        centre = positions.mean(0)
        return units, units.new_tensor([*centre, np.linalg.norm(positions - centre, axis=1).max()])

    def variance(self, splats: Gaussians, camera: Camera, gains: Tensor) -> Tensor:
        """height x width: of each channel, at a view like those that it was fitted to."""
        position = self.rig.new_tensor(camera.position)
        place = (position - self.rig[:3]) / self.rig[3]
        moved = self.by_place @ (place / place.norm().clamp(min=1))
        in_pixels = self.units * camera.intrinsics[0, 0] / (splats.means - position).norm(dim=1).clamp(min=1e-9)
        shifts = torch.stack([moved, in_pixels.clamp(1e-3, 1e3).log(), torch.zeros_like(moved)], 1)
        blended, alpha, _ = splats.rasterise(camera, (2 * (self.log_deviations + shifts)).exp())
        behind = (1 - alpha[..., 0]) * (2 * self.log_behind).exp()
        return (blended * gains) @ gains.new_ones(3) + behind + ROUNDING
