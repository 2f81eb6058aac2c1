"""Trace rays through a closed glass mesh. Embree finds the triangles, and torch the differentiable rest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from trimesh import Trimesh
from trimesh.ray.ray_pyembree import RayMeshIntersector

from viewbench.geometry.curvature import shape_operators
from viewbench.rendering.refraction import Glass, Patch, Ray, dot, schlick

CLEARANCE = 1e-3  # a ray starts so far along, and so misses the face that it starts on
Tilt = Callable[[Tensor], Tensor] | None  # from points of the mesh to what is added to their normals


@dataclass(frozen=True)
class Crossing:
    entry: Patch
    inside: Ray
    length: Tensor  # of the way through the filling
    outside: Ray  # unsound also if it meets the mesh again
    passing: Tensor  # the share that is not reflected on the way out


class Shell:
    def __init__(self, mesh: Trimesh, device: torch.device | None = None) -> None:
        self.mesh, self.tracer = mesh, RayMeshIntersector(mesh)
        columns = mesh.vertices, mesh.vertex_normals, shape_operators(mesh).reshape(-1, 9)
        self.corners = torch.tensor(np.hstack(columns)[mesh.faces], dtype=torch.float32, device=device)

    def faces_hit(self, origins: Tensor, directions: Tensor) -> Tensor:
        """-1 for a miss."""
        starts, ways = (each.detach().cpu().numpy() for each in (origins + CLEARANCE * directions, directions))
        return torch.tensor(self.tracer.intersects_first(starts, ways), device=origins.device).long()

    def hit(self, ray: Ray, tilt_at: Tilt = None) -> tuple[Ray, Patch]:
        """The ray moved to the mesh, and the smooth surface there."""
        faces = self.faces_hit(ray.origin, ray.direction)
        corners = self.corners[faces]
        first, second, third = (corners[:, k, :3] for k in range(3))
        sides, offset = (second - first, third - first), ray.origin - first
        across, up = torch.linalg.cross(ray.direction, sides[1]), torch.linalg.cross(offset, sides[0])
        area = dot(sides[0], across)
        sound = ray.sound & (faces >= 0)[:, None] & (area.abs() > 1e-9)
        u, v, length = (
            torch.where(sound, dot(*pair), 0) / torch.where(sound, area, 1)
            for pair in ((offset, across), (ray.direction, up), (sides[1], up))
        )
        mixed = (1 - u - v) * corners[:, 0, 3:] + u * corners[:, 1, 3:] + v * corners[:, 2, 3:]
        point = ray.origin + length * ray.direction
        normal = mixed[:, :3] + (tilt_at(point) if tilt_at else 0)
        patch = Patch(point, F.normalize(normal, dim=-1), mixed[:, 3:].view(-1, 3, 3))
        return Ray(point, ray.direction, sound), patch

    def trace(
        self, origins: Tensor, directions: Tensor, glass_at: Callable[[Tensor], Glass], tilt_at: Tilt = None
    ) -> Crossing:
        """In and out again. Only the transmitted ray is followed."""
        ray, entry = self.hit(Ray(origins, directions, torch.ones_like(origins[:, :1], dtype=torch.bool)), tilt_at)
        inside = glass_at(entry.point).enter(ray, entry)
        ray, far = self.hit(inside, tilt_at)
        end, outside = glass_at(far.point).leave(ray, far)
        free = self.faces_hit(outside.origin + 10 * CLEARANCE * far.normal, outside.direction)[:, None] < 0
        return Crossing(
            entry,
            inside,
            dot(end - inside.origin, inside.direction).clamp(min=0),
            Ray(outside.origin, outside.direction, outside.sound & free),
            1 - schlick(dot(outside.direction, far.normal)),
        )
