"""Unlit pictures of a mesh with a texture or vertex colours."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from trimesh import Trimesh

from viewbench.core.images import Array, to_floats
from viewbench.geometry.cameras import Camera
from viewbench.geometry.meshes import vertex_colours
from viewbench.rendering.meshes.raster import Raster, Rig, tensors_of, unit

SUPERSAMPLING = 2


def paint(mesh: Trimesh, cameras: Iterable[Camera], device: torch.device | str = "cpu") -> Iterator[Array]:
    """For each camera, its encoded normals and its colours over white: domain x height x width x RGB."""
    (vertices, faces), visual = tensors_of(mesh, device), mesh.visual
    looks: Any = visual
    image = looks.material.baseColorTexture
    values = np.hstack([mesh.vertex_normals, vertex_colours(mesh) if image is None else (2 * looks.uv - 1) * (1, -1)])
    if image is not None:
        texture = torch.from_numpy(to_floats(np.array(image.convert("RGB")))).to(device).permute(2, 0, 1)[None]
    attributes = vertices.new_tensor(values.T.copy())
    for camera in cameras:
        rig = Rig.of([camera.resized(SUPERSAMPLING * camera.width, SUPERSAMPLING * camera.height)], device)
        raster = Raster.of(rig, vertices, faces)
        normals, colours = raster.interpolate(attributes).split(3)
        if image is not None:
            colours = F.grid_sample(texture, colours.T[None, None], "bilinear", "border", False)[0, :, 0]
        darkness = raster.pictures(1 - torch.cat([(unit(normals) + 1) / 2, colours]))
        yield (1 - F.avg_pool2d(darkness, SUPERSAMPLING)).view(2, 3, camera.height, -1).movedim(1, -1).cpu().numpy()
