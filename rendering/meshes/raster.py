"""Project and rasterise a mesh, and interpolate values over what is seen of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from trimesh import Trimesh

from viewbench.geometry.cameras import Camera
from viewbench.rendering.meshes.zbuffer import corner_areas, nearest_faces


def take(values: Tensor, indices: Tensor) -> Tensor:
    """`values[:, indices]`, whose gradient is many times faster in this form."""
    flat = indices.reshape(1, -1).expand(len(values), -1)
    return values.gather(1, flat).view(len(values), *indices.shape)


def gather_at(indices: Tensor, values: Tensor, count: int) -> Tensor:
    """The reverse of `take`: add up the values that belong to each of `count` places."""
    flat = values.expand(len(values), *indices.shape).reshape(len(values), -1)
    return flat.new_zeros(len(values), count).scatter_add(1, indices.reshape(1, -1).expand_as(flat), flat)


def tensors_of(mesh: Trimesh, device: torch.device | str = "cpu") -> tuple[Tensor, Tensor]:
    vertices = torch.tensor(mesh.vertices.T.copy(), dtype=torch.float32, device=device)
    return vertices, torch.tensor(mesh.faces.T.copy(), device=device)


def unit(vectors: Tensor) -> Tensor:
    return vectors * ((vectors * vectors).sum(0) + 1e-20).rsqrt()


def face_areas(vertices: Tensor, faces: Tensor) -> Tensor:
    """Vectors along the faces' normals, twice as long as their areas."""
    a, b, c = take(vertices, faces).unbind(1)
    (ux, uy, uz), (vx, vy, vz) = b - a, c - a
    return torch.stack([uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx])


def vertex_normals(areas: Tensor, faces: Tensor, count: int) -> Tensor:
    return unit(gather_at(faces, areas[:, None], count))


@dataclass(frozen=True, eq=False)
class Rig:
    """Cameras of one type and size. In perspective the mesh must lie wholly in front of each."""

    matrices: Tensor  # 3 x view x 4: from the world to (x, y) in pixels, times the depth in perspective, and the depth
    eyes: Tensor  # 3 x view: where each camera is; or for orthographic ones, the direction towards it
    focal_length: float
    height: int
    width: int
    orthographic: bool

    @classmethod
    def of(cls, cameras: list[Camera], device: torch.device | str = "cpu") -> Self:
        first, matrices, eyes = cameras[0], [], []
        for camera in cameras:
            lens = np.eye(3, 4)
            lens[:2, [0, 1, 3 if first.orthographic else 2]] = camera.intrinsics[:2]
            matrices.append(lens @ camera.world_to_camera)
            eyes.append(-camera.world_to_camera[2, :3] if first.orthographic else camera.position)
        stacked = (torch.tensor(np.stack(each, 1), dtype=torch.float32, device=device) for each in (matrices, eyes))
        return cls(next(stacked), next(stacked), first.intrinsics[0, 0], first.height, first.width, first.orthographic)

    def project(self, points: Tensor) -> Tensor:
        """(x, y, nearness) x view x point. Nearness is -depth, or 1 / depth: across a face's picture it is linear."""
        matrices = self.matrices.to(points.dtype)
        x, y, depth = matrices[..., :3] @ points + matrices[..., 3:]
        return torch.stack([x, y, -depth] if self.orthographic else [x / depth, y / depth, 1 / depth])

    def depth(self, nearness: Tensor) -> Tensor:
        return -nearness if self.orthographic else 1 / nearness.clamp(min=0)

    def towards_eyes(self, points: Tensor) -> Tensor:
        """Unit vectors, 3 x view x point or x 1."""
        return self.eyes[..., None] if self.orthographic else unit(self.eyes[..., None] - points[:, None])

    def look_up(self, pictures: Tensor, screen: Tensor, mode: str = "bilinear") -> Tensor:
        """From channel x view x height x width to channel x view x point; outside the picture is 0."""
        grid = torch.stack([screen[0] * (2 / self.width) - 1, screen[1] * (2 / self.height) - 1], -1)
        found = F.grid_sample(pictures.transpose(0, 1), grid[:, None], mode, align_corners=False)
        return found[:, :, 0].transpose(0, 1)


class Raster:
    """What each pixel sees. A pixel's index runs over view, row and column."""

    def __init__(self, screen: Tensor, faces: Tensor, height: int, width: int, perspective: bool = False) -> None:
        self.screen, self.faces, self.perspective = screen, faces, perspective
        self.ids, self.nearness, self.facing = nearest_faces(screen, faces, height, width)

    @classmethod
    def of(cls, rig: Rig, vertices: Tensor, faces: Tensor) -> Self:
        return cls(rig.project(vertices), faces, rig.height, rig.width, not rig.orthographic)

    @cached_property
    def pixels(self) -> Tensor:
        """Those that the mesh covers."""
        return (self.ids.flatten() >= 0).nonzero()[:, 0]

    @cached_property
    def seen_faces(self) -> Tensor:
        return self.ids.flatten()[self.pixels]

    @cached_property
    def corners(self) -> Tensor:
        return take(self.faces, self.seen_faces)

    @cached_property
    def weights(self) -> Tensor:
        """Barycentric, corner x covered pixel, with gradients to the screen positions."""
        (_, height, width), pixels = self.ids.shape, self.pixels.int()
        lines = pixels // width
        views = lines // height
        places = self.corners + views * self.screen.shape[2]
        x, y, *nearness = take(self.screen[: 2 + self.perspective].flatten(1), places)
        areas = corner_areas(x - (pixels - lines * width + 0.5), y - (lines - views * height + 0.5))
        areas = areas * nearness[0] if self.perspective else areas
        total = areas.sum(0)
        # Single precision can lose all of the area of a face that is seen edge-on.
        lost = 1e-6 * (total.detach().abs() < 1e-7)
        return (areas + lost) / (total + 3 * lost)

    def interpolate(self, values: Tensor) -> Tensor:
        """From channel x vertex to channel x covered pixel."""
        return (take(values, self.corners) * self.weights).sum(1)

    def pictures(self, values: Tensor, pixels: Tensor | None = None) -> Tensor:
        """Channel x view x height x width, with 0 on the background."""
        spread = gather_at(self.pixels if pixels is None else pixels, values, self.ids.numel())
        return spread.view(len(values), *self.ids.shape)
