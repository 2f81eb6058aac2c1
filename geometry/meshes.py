"""Make and write triangle meshes, such as the surfaces of scalar fields."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic
from viewbench.core.images import Array, to_bytes, to_floats


def write_mesh(path: Path, mesh: Trimesh) -> None:
    with atomic(path) as scratch:
        mesh.export(scratch, file_type="glb")


def _matte(texture: Image.Image | None = None) -> trimesh.visual.material.PBRMaterial:
    """Without a material, glTF's default is fully metallic."""
    return trimesh.visual.material.PBRMaterial(baseColorTexture=texture, metallicFactor=0.0, roughnessFactor=1.0)


def textured(mesh: Trimesh, sources: Array, faces: Array, places: Array, texture: Array) -> Trimesh:
    """A mesh cut along its seams: each new vertex copies one of `sources`, and has a place (x, y down) in the texture.

    The normals are those of the uncut mesh, so that no seam shows in the shading.
    """
    uv = np.column_stack([places[:, 0], 1 - places[:, 1]])
    visual = trimesh.visual.TextureVisuals(uv, _matte(Image.fromarray(to_bytes(texture))))
    return Trimesh(mesh.vertices[sources], faces, None, mesh.vertex_normals[sources], visual=visual, process=False)


def vertex_colours(mesh: Trimesh) -> Array:
    """The sRGB floats of a mesh that `coloured` made."""
    visual: Any = mesh.visual
    linear = to_floats(visual.vertex_attributes["color"][:, :3])
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def coloured(vertices: Array, faces: Array, srgb: Array) -> Trimesh:
    """A mesh to be written with vertex colours, which glTF holds in linear light."""
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    mesh = Trimesh(vertices, faces, process=False)
    mesh.visual = trimesh.visual.TextureVisuals(material=_matte())
    mesh.visual.vertex_attributes["color"] = to_bytes(np.column_stack([linear, np.ones(len(linear))]))
    return mesh


def grid_points(size: int, bound: float) -> Array:
    """size x size x size x 3 points that span the cube from -bound to bound."""
    axis = np.linspace(-bound, bound, size, dtype=np.float32)
    return np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), -1)


def _reaches(inside: Array) -> list[Array]:
    return [np.flatnonzero(inside.any(others)) for others in ((1, 2), (0, 2), (0, 1))]


def grid_surface(field: Array, bound: float) -> Trimesh:
    """The `zero_surface` of a field on `grid_points`."""
    return zero_surface(field, -bound, 2 * bound / (len(field) - 1))


def zero_surface(field: Array, first: Array | float, step: float) -> Trimesh:
    """The closed, outward-facing surface of a field that is negative inside. Its grid starts at the point `first`."""
    from skimage.measure import marching_cubes

    if not (field < 0).any():
        raise ViewbenchError("the views leave no volume: their masks have nothing in common")
    # A value at the level itself would give coincident vertices.
    padded = np.pad(np.where(np.abs(field) < 1e-5, 1e-5, field), 1, constant_values=np.abs(field).max())
    box = tuple(slice(used[0] - 1, used[-1] + 2) for used in _reaches(padded < 0))
    vertices, faces, _, _ = marching_cubes(padded[box], 0.0, spacing=(step,) * 3)
    return Trimesh(vertices + first + step * np.array([each.start - 1 for each in box]), faces, process=False)
