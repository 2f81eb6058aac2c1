"""Glass, and what it holds, as one GLB."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import trimesh
from trimesh import Trimesh
from trimesh.exchange.gltf import export_glb
from trimesh.visual.material import PBRMaterial

from viewbench.core.files import atomic


@dataclass(frozen=True, eq=False)
class Part:
    mesh: Trimesh
    extensions: Mapping[str, Any] | None = None  # of its material


def glass(layers: Mapping[str, tuple[Trimesh, float]]) -> dict[str, Part]:
    """From the outside in: each surface, and the index of what it encloses.

    A renderer knows one surface at a time, so each gets the ratio of the indices on its two sides. glTF allows none
    below 1: such a surface is turned inside out.
    """
    parts, indices = {}, [1.0, *(index for _, index in layers.values())]
    for (name, (mesh, _)), (outside, inside) in zip(layers.items(), pairwise(indices), strict=True):
        own = Trimesh(mesh.vertices, mesh.faces[:, :: 1 if inside >= outside else -1], process=False)
        own.visual = trimesh.visual.TextureVisuals(material=PBRMaterial(name, metallicFactor=0.0, roughnessFactor=0.0))
        _ = own.vertex_normals  # a mesh that has them is written with them, and so is shaded smoothly
        extensions = {
            "KHR_materials_transmission": {"transmissionFactor": 1.0},
            "KHR_materials_ior": {"ior": max(inside / outside, outside / inside)},
            "KHR_materials_volume": {"thicknessFactor": float(mesh.extents.mean())},
        }
        parts[name] = Part(own, extensions)
    return parts


def inner_face(shell: Trimesh, thickness: float) -> Trimesh:
    return Trimesh(shell.vertices - thickness * shell.vertex_normals, shell.faces, process=False)


def write_parts(path: Path, parts: Mapping[str, Part]) -> None:
    """A part with extensions needs a material that has the part's name."""

    def extend(tree: dict[str, Any]) -> None:
        materials: Sequence[dict[str, Any]] = tree["materials"]
        for material in materials:
            if (part := parts.get(material.get("name", ""))) and part.extensions:
                material["extensions"] = part.extensions
        tree["extensionsUsed"] = sorted({name for part in parts.values() for name in part.extensions or ()})

    meshes: dict[str, trimesh.Geometry] = {name: part.mesh for name, part in parts.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(export_glb(trimesh.Scene(meshes), tree_postprocessor=extend))
