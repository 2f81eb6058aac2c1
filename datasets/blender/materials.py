"""Make a file's materials fit for the benchmark. Call `adapter.start` before importing this."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import bpy

from viewbench.core.errors import ViewbenchError


def _nodes(materials: Iterable[Any], kind: str) -> list[Any]:
    return [node for each in materials if each and each.node_tree for node in each.node_tree.nodes if node.type == kind]


def _differs(materials: Iterable[Any], socket: str, value: float) -> bool:
    """Whether an input of a material has anything but this value."""
    inputs = (node.inputs[socket] for node in _nodes(materials, "BSDF_PRINCIPLED"))
    return any(each.is_linked or each.default_value != value for each in inputs)


def is_invisible(mesh: Any) -> bool:
    """Such as a plane that is only there to catch shadows."""
    plain = [bool(_nodes([material], "BSDF_PRINCIPLED")) for material in mesh.materials]
    return bool(plain) and all(plain) and not _differs(mesh.materials, "Alpha", 0)


def any_see_through() -> bool:
    return bool(_nodes(bpy.data.materials, "BSDF_TRANSPARENT")) or _differs(bpy.data.materials, "Alpha", 1)


def any_glass() -> bool:
    return _differs(bpy.data.materials, "Transmission Weight", 0)


def prepare_materials(path: Path, meshes: list[Any]) -> None:
    for mesh in meshes:
        if not any(mesh.materials) and mesh.color_attributes:
            material = bpy.data.materials.new("vertex colours")
            nodes = material.node_tree.nodes
            colours = nodes.new("ShaderNodeVertexColor")
            colours.layer_name = mesh.color_attributes[0].name
            material.node_tree.links.new(colours.outputs["Color"], nodes["Principled BSDF"].inputs["Base Color"])
            mesh.materials.clear()
            mesh.materials.append(material)
    for material in bpy.data.materials:
        for link in list(material.node_tree.links) if material.node_tree else ():
            if link.to_socket.name in ("Normal", "Coat Normal"):  # a bump map would enter the normal pass
                material.node_tree.links.remove(link)
    for image in bpy.data.images:
        # Cycles would paint it magenta.
        if image.source == "FILE" and not image.packed_file and not Path(bpy.path.abspath(image.filepath)).is_file():
            raise ViewbenchError(f"{path}: its texture {Path(image.filepath).name} is missing")
