"""Light at an interface, and through a curved wall. Vectors are ... x 3 and of unit length; scalars are ... x 1."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

GRAZING = 1e-3  # a squared cosine below this counts as total reflection


def dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(-1, keepdim=True)


def schlick(cosine: Tensor) -> Tensor:
    """The reflected share, of any glass."""
    return 0.04 + 0.96 * (1 - cosine.clamp(0, 1)) ** 5


@dataclass(frozen=True)
class Ray:
    origin: Tensor
    direction: Tensor
    sound: Tensor  # false once it is totally reflected, or has missed a face that it should cross

    def refracted(self, normal: Tensor, ratio: Tensor) -> Ray:
        """Snell's law. The normal faces the ray; `ratio` is the index that it leaves over the one that it enters."""
        cosine = -dot(self.direction, normal)
        squared = 1 - ratio**2 * (1 - cosine**2)
        direction = ratio * self.direction + (ratio * cosine - squared.clamp(min=GRAZING).sqrt()) * normal
        return Ray(self.origin, F.normalize(direction, dim=-1), self.sound & (squared > GRAZING) & (cosine > 0))


@dataclass(frozen=True)
class Patch:
    """The quadric that has a surface's principal curvatures at a point. It is exact for spheres and cylinders."""

    point: Tensor
    normal: Tensor
    shape: Tensor  # ... x 3 x 3, the shape operator

    def _curvatures(self) -> tuple[Tensor, Tensor]:
        """The mean and the Gaussian one."""
        mean = self.shape.diagonal(0, -2, -1).sum(-1, keepdim=True) / 2
        return mean, 2 * mean**2 - self.shape.square().sum((-2, -1))[..., None] / 2

    def inset(self, depth: Tensor) -> tuple[Self, Tensor]:
        """The parallel surface, on which a curvature k becomes k / (1 - depth k); and whether there is one."""
        mean, gaussian = self._curvatures()
        flat = torch.eye(3, device=depth.device) - self.normal[..., None] * self.normal[..., None, :]
        shrink = 1 - 2 * depth * mean + depth**2 * gaussian
        shape = (self.shape - (depth * gaussian)[..., None] * flat) / shrink.clamp(min=1e-4)[..., None]
        return type(self)(self.point - depth * self.normal, self.normal, shape), (shrink > 1e-4) & (depth * mean < 1)

    def meet(self, ray: Ray, side: int) -> tuple[Ray, Tensor]:
        """The ray moved to where its line leaves the patch (`side` 1) or enters it (-1), and the normal there."""
        mean, gaussian = self._curvatures()
        strongest = mean + torch.where(mean < 0, -1, 1) * (mean**2 - gaussian).clamp(min=1e-12).sqrt()

        def bent(vector: Tensor) -> Tensor:
            return (self.shape * vector[..., None, :]).sum(-1) + strongest * dot(vector, self.normal) * self.normal

        offset = ray.origin - self.point
        gradient, turn = self.normal + bent(offset), bent(ray.direction)
        height, slope = dot(offset, gradient + self.normal) / 2, dot(ray.direction, gradient)
        squared = slope**2 - 2 * dot(ray.direction, turn) * height
        speed = side * slope + squared.clamp(min=1e-8).sqrt()
        length = -2 * side * height / speed.clamp(min=1e-4)  # the root in a form that holds on a plane too
        moved = Ray(ray.origin + length * ray.direction, ray.direction, ray.sound & (squared > 1e-8) & (speed > 1e-4))
        return moved, F.normalize(gradient + length * turn, dim=-1)


@dataclass(frozen=True)
class Glass:
    """With no thickness it is a solid body, or a thin wall, whose own index cancels."""

    index: Tensor  # of what fills it
    wall_index: Tensor | None = None
    thickness: Tensor | None = None

    def enter(self, ray: Ray, patch: Patch) -> Ray:
        """The ray starts at the patch's point, on the outer face."""
        if self.thickness is None or self.wall_index is None:
            return ray.refracted(patch.normal, 1 / self.index)
        inner, exists = patch.inset(self.thickness)
        ray, normal = inner.meet(ray.refracted(patch.normal, 1 / self.wall_index), -1)
        return Ray(ray.origin, ray.direction, ray.sound & exists).refracted(normal, self.wall_index / self.index)

    def leave(self, ray: Ray, patch: Patch) -> tuple[Tensor, Ray]:
        """The ray has gone straight on to the outer face. Returns where it left the filling, and the ray outside."""
        if self.thickness is None or self.wall_index is None:
            return ray.origin, ray.refracted(-patch.normal, self.index)
        inner, exists = patch.inset(self.thickness)
        within, normal = inner.meet(Ray(ray.origin, ray.direction, ray.sound & exists), 1)
        ray, normal = patch.meet(within.refracted(-normal, self.index / self.wall_index), 1)
        return within.origin, ray.refracted(-normal, self.wall_index)
