"""What Blender's glTF importer cannot do by itself. Call `adapter.start` before importing this."""

from functools import cache
from typing import Any

import DracoPy
import numpy as np
from io_scene_gltf2.blender.imp import mesh as mesh_importer
from io_scene_gltf2.io.com.constants import ComponentType
from io_scene_gltf2.io.com.gltf2_io import BufferView
from io_scene_gltf2.io.imp.gltf2_io_binary import BinaryData
from io_scene_gltf2.io.imp.gltf2_io_gltf import glTFImporter


def _decode_draco(gltf: Any, primitive: Any) -> None:
    """Point a primitive's accessors at its unpacked data. The bpy wheel lacks its own bridge to the Draco library."""
    extension = primitive.extensions["KHR_draco_mesh_compression"]
    mesh = DracoPy.decode(bytes(BinaryData.get_buffer_view(gltf, extension["bufferView"])))
    arrays = {primitive.indices: mesh.faces.ravel()}
    for name, number in extension["attributes"].items():
        arrays[primitive.attributes[name]] = mesh.get_attribute_by_unique_id(number)["data"]
    for index, values in arrays.items():
        accessor, buffer = gltf.data.accessors[index], max(len(gltf.data.buffers), *gltf.buffers) + 1
        gltf.buffers[buffer] = data = np.asarray(
            values, ComponentType.to_numpy_dtype(accessor.component_type)
        ).tobytes()
        accessor.buffer_view, accessor.byte_offset, accessor.count = len(gltf.data.buffer_views), 0, len(values)
        gltf.data.buffer_views.append(BufferView.from_dict({"buffer": buffer, "byteLength": len(data)}))


@cache
def mend_importer() -> None:
    checks = glTFImporter.checks

    def lenient(importer: Any) -> None:
        """It refuses a file that requires a material effect that it lacks, such as iridescence."""
        required = importer.data.extensions_required or ()
        importer.extensions_managed += [name for name in required if name.startswith("KHR_materials_")]
        checks(importer)

    glTFImporter.checks, mesh_importer.decode_primitive = lenient, _decode_draco
