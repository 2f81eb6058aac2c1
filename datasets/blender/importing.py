"""Bring a mesh file into Blender as still, plain geometry. Call `adapter.start` before importing this."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bmesh
import bpy
import numpy as np
from mathutils import Matrix
from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.images import Array
from viewbench.datasets.blender.gltf_fixes import mend_importer
from viewbench.datasets.blender.materials import is_invisible, prepare_materials
from viewbench.datasets.references import material_files
from viewbench.geometry.coincidence import layers

MAX_TRIANGLES = 5_000_000  # with each instance counted
GAP, MOST_LAYERS = 2e-5, 8
# Blender's z is up, and ours is y.
TO_BLENDER = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]], float)


def _import(path: Path) -> None:
    file, y_up = str(path.resolve()), {"forward_axis": "NEGATIVE_Z", "up_axis": "Y"}
    match path.suffix.lower():
        case ".glb" | ".gltf":
            mend_importer()
            bpy.ops.import_scene.gltf(filepath=file, disable_bone_shape=True, loglevel=40)
        case ".fbx":
            bpy.ops.import_scene.fbx(filepath=file, use_anim=False)
        case ".obj":
            bpy.ops.wm.obj_import(filepath=file, **y_up)
        case ".ply":
            bpy.ops.wm.ply_import(filepath=file, **y_up)
        case _:
            bpy.ops.wm.stl_import(filepath=file, **y_up)


def _part_coincident_faces(meshes: list[Any], surface: Trimesh) -> None:
    """Move the later of two such faces a hair along its normal. `surface` holds the meshes' triangles, in order."""
    ends = np.cumsum([len(mesh.loop_triangles) for mesh in meshes])
    for mesh, own in zip(meshes, np.split(layers(surface), ends[:-1]), strict=True):
        if own.any():
            (editing := bmesh.new()).from_mesh(mesh)
            faces = list(editing.faces)
            moved = {faces[mesh.loop_triangles[i].polygon_index]: own[i] for i in np.flatnonzero(own).tolist()}
            for face, layer in moved.items():
                for loop in list(face.loops):
                    bmesh.utils.loop_separate(loop)
                step = face.normal * (GAP * (1 + (int(layer) - 1) % MOST_LAYERS))
                for vertex in face.verts:
                    vertex.co += step
            editing.to_mesh(mesh)
            editing.free()


def _triangles(mesh: Any, matrix: Array) -> Trimesh:
    vertices, faces = np.empty(3 * len(mesh.vertices), np.float32), np.empty(3 * len(mesh.loop_triangles), np.int32)
    mesh.vertices.foreach_get("co", vertices)
    mesh.loop_triangles.foreach_get("vertices", faces)
    surface: Trimesh = Trimesh(vertices.reshape(-1, 3), faces.reshape(-1, 3), process=False).apply_transform(matrix)
    surface.remove_unreferenced_vertices()
    return surface


def load_object(path: Path, rotation: Array | None = None, normalise: bool = True) -> Trimesh:
    """Load a file, centred and with a box diagonal of 1, and return the surface as it will be rendered (y up).

    Skins, morphs and instances are baked, and the file's lights, cameras and animations are dropped.
    """
    for material in material_files(path):
        if not material.is_file():  # Blender would paint it grey
            raise ViewbenchError(
                f"{path}: its material file {material.name} is missing; add it, or drop its mtllib line"
            )
    before = set(bpy.data.objects)
    with reading(path, "a mesh"):
        _import(path)
    for action in list(bpy.data.actions):
        bpy.data.actions.remove(action)
    graph = bpy.context.evaluated_depsgraph_get()

    def shown() -> Iterator[Any]:
        instances = (each for each in graph.object_instances if each.object.type == "MESH" and each.show_self)
        return (each for each in instances if len(each.object.data.polygons) and not is_invisible(each.object.data))

    count = sum(len(each.object.data.loops) - 2 * len(each.object.data.polygons) for each in shown())
    if count > MAX_TRIANGLES:
        raise ViewbenchError(f"{path}: has {count:,} triangles, over the limit of {MAX_TRIANGLES:,}")
    parts = [
        (
            bpy.data.meshes.new_from_object(each.object, preserve_all_data_layers=True, depsgraph=graph),
            np.array(each.matrix_world),
        )
        for each in shown()
    ]
    for imported in set(bpy.data.objects) - before:
        bpy.data.objects.remove(imported)
    surface: Trimesh = sum((_triangles(mesh, TO_BLENDER.T @ matrix) for mesh, matrix in parts), Trimesh())
    if not np.isfinite(surface.vertices).all():
        raise ViewbenchError(f"{path}: has NaN or infinite vertices")
    if not surface.area > 0:
        raise ViewbenchError(f"{path}: has no surface to render")

    placement = np.eye(4)
    if normalise:
        placement[:3, 3] = -surface.bounds.mean(0)
        placement[:3] /= np.linalg.norm(surface.extents)
    if rotation is not None:
        placement[:3] = rotation @ placement[:3]
    for mesh, matrix in parts:
        # An object's own transform cannot hold the shear that nested nodes can, so the mesh takes it.
        transform = TO_BLENDER @ placement @ TO_BLENDER.T @ matrix
        mesh.transform(Matrix(transform.tolist()))
        if np.linalg.det(transform) < 0:
            mesh.flip_normals()
        bpy.context.scene.collection.objects.link(bpy.data.objects.new("part", mesh))
    prepare_materials(path, [mesh for mesh, _ in parts])
    placed: Trimesh = surface.apply_transform(placement)
    if normalise:
        _part_coincident_faces([mesh for mesh, _ in parts], placed)
    return placed
