"""A set of 3-D Gaussians."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from torch import Tensor

from viewbench.core.images import Array
from viewbench.geometry.cameras import Camera
from viewbench.geometry.harmonics import C0
from viewbench.rendering.splats.api import rasterization


def opacity(logits: Tensor) -> Tensor:
    """torch's sigmoid rounds the last values of each thread's share in another way, and its tanh does not."""
    return ((logits / 2).tanh() + 1) / 2


def camera_arguments(camera: Camera, like: Tensor) -> dict[str, Any]:
    """A camera, as `rasterization` takes it."""
    return {
        "viewmats": like.new_tensor(camera.world_to_camera)[None],
        "Ks": like.new_tensor(camera.intrinsics)[None],
        "width": camera.width,
        "height": camera.height,
        "camera_model": "ortho" if camera.orthographic else "pinhole",
    }


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Values as they are optimised and stored: before their activations."""

    means: Tensor  # N x 3
    quats: Tensor  # N x 4, w first
    log_scales: Tensor  # N x 3
    logits: Tensor  # N, of the opacity
    harmonics: Tensor  # N x K x 3, with K = (degree + 1)^2

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(**{name: value[rows] for name, value in vars(self).items()})

    def to(self, device: torch.device | str) -> Self:
        """A copy that no gradient leads to."""
        return type(self)(**{name: value.detach().to(device, copy=True) for name, value in vars(self).items()})

    @classmethod
    def from_arrays(cls, *arrays: Array) -> Self:
        return cls(*(torch.from_numpy(np.array(array, np.float32, order="C")) for array in arrays))

    @classmethod
    def from_points(cls, points: Array) -> Self:
        """One faint, round splat on each coloured point, as wide as the gap to its three nearest neighbours."""
        count, positions = len(points), points[:, :3]
        squared_gaps = np.square(KDTree(positions).query(positions, k=4)[0][:, 1:]).mean(1, keepdims=True)
        return cls.from_arrays(
            positions,
            np.tile([1, 0, 0, 0], (count, 1)),
            np.log(np.maximum(squared_gaps, 1e-7)).repeat(3, 1) / 2,
            np.full(count, np.log(0.1 / 0.9)),
            (points[:, None, 3:] - 0.5) / C0,
        )

    @property
    def sh_degree(self) -> int:
        return math.isqrt(self.harmonics.shape[1]) - 1

    def with_degree(self, degree: int) -> Self:
        """Higher degrees are dropped, and missing ones are zero."""
        extra = (degree + 1) ** 2 - self.harmonics.shape[1]
        return replace(self, harmonics=F.pad(self.harmonics.detach(), (0, 0, 0, extra)))

    def axes(self) -> Tensor:
        """N x 3 x 3, without gradients: each splat's covariance is this times its transpose."""
        turns = Rotation.from_quat(self.quats.detach().cpu().numpy(), scalar_first=True).as_matrix()
        return self.means.new_tensor(turns) * self.log_scales.detach().exp()[:, None]

    def rasterise(self, camera: Camera, colours: Tensor, **options: Any) -> tuple[Tensor, Tensor, dict[str, Any]]:
        """`rasterization` with any values in place of the colours, and without its camera axis."""
        image, alpha, meta = rasterization(
            self.means, self.quats, self.log_scales.exp(), opacity(self.logits), colours,
            **camera_arguments(camera, self.means), **options,
        )  # fmt: skip
        return image.squeeze(0), alpha.squeeze(0), meta

    def render(self, camera: Camera, background: float) -> tuple[Tensor, dict[str, Any]]:
        """A picture, height x width x RGB and not clamped, and the rasteriser's `meta`."""
        behind = self.means.new_full((1, 3), background) if background else None
        image, _, meta = self.rasterise(camera, self.harmonics, sh_degree=self.sh_degree, backgrounds=behind)
        return image, meta

    def depth(self, camera: Camera) -> tuple[Tensor, Tensor]:
        """Each pixel's mean depth along the camera's axis, which is 0 where there is no splat; and its alpha."""
        depth, alpha, _ = self.rasterise(camera, self.logits[:, None], render_mode="ED")
        return depth[..., 0], alpha[..., 0]
