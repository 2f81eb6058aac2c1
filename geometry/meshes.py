"""Make and write triangle meshes, such as the surfaces of scalar fields."""

from pathlib import Path

import numpy as np
import trimesh
from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic
from viewbench.core.images import Array, to_bytes


def write_mesh(path: Path, mesh: Trimesh) -> None:
    with atomic(path) as scratch:
        mesh.export(scratch, file_type="glb")


def coloured(vertices: Array, faces: Array, srgb: Array) -> Trimesh:
    """A mesh to be written with vertex colours, which glTF holds in linear light."""
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    mesh = Trimesh(vertices, faces, process=False)
    # Without a material, glTF's default is fully metallic.
    matte = trimesh.visual.material.PBRMaterial(metallicFactor=0.0, roughnessFactor=1.0)
    mesh.visual = trimesh.visual.TextureVisuals(material=matte)
    mesh.visual.vertex_attributes["color"] = to_bytes(np.column_stack([linear, np.ones(len(linear))]))
    return mesh


def grid_points(size: int, bound: float) -> Array:
    """size x size x size x 3 points that span the cube from -bound to bound."""
    axis = np.linspace(-bound, bound, size, dtype=np.float32)
    return np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), -1)


def zero_surface(field: Array, bound: float) -> Trimesh:
    """The closed, outward-facing surface of a field on `grid_points` that is negative inside."""
    from skimage.measure import marching_cubes

    if not (field < 0).any():
        raise ViewbenchError("the views leave no volume: their masks have nothing in common")
    step = 2 * bound / (len(field) - 1)
    # A value at the level itself would give coincident vertices.
    padded = np.pad(np.where(np.abs(field) < 1e-5, 1e-5, field), 1, constant_values=np.abs(field).max())
    vertices, faces, _, _ = marching_cubes(padded, 0.0, spacing=(step,) * 3)
    return Trimesh(vertices - bound - step, faces, process=False)
