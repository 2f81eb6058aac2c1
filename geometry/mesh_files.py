"""Read the triangles of a mesh file. What would be read as other geometry than the file holds is refused."""

import json
from collections import defaultdict
from pathlib import Path
from typing import cast

import numpy as np
import trimesh
from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.images import Array

MESH_SUFFIXES = frozenset({".glb", ".gltf", ".obj", ".ply", ".stl"})
UNREAD_EXTENSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "EXT_mesh_gpu_instancing")


def _triangulate(vertices: Array, polygons: Array) -> Array:
    """Polygons of one size, as fans; a concave one, whose fan would fold over, is cut properly."""
    fans = polygons[:, [(0, k, k + 1) for k in range(1, polygons.shape[1] - 1)]]
    a, b, c = (vertices[fans[..., k]] for k in range(3))
    areas = np.cross(b - a, c - a)
    normals = areas.sum(1)
    folded = ((areas * normals[:, None]).sum(-1) < 0).any(1)
    triangles = [fans[~folded].reshape(-1, 3)]
    for polygon, normal in zip(polygons[folded], normals[folded], strict=True):
        from manifold3d import triangulate

        plane = trimesh.geometry.align_vectors(normal, (0, 0, 1))[:2, :3]
        triangles.append(polygon[triangulate([vertices[polygon] @ plane.T])])
    return np.concatenate(triangles)


def _read_obj(path: Path) -> list[Trimesh]:
    """trimesh misreads relative indices, a byte-order mark, tabs and concave faces."""
    points: list[list[str]] = []
    polygons = defaultdict(list)
    for line in path.read_text("utf-8-sig", "replace").replace("\\\n", " ").split("\n"):
        match line.partition("#")[0].split():
            case ["v", *numbers]:
                points.append(numbers[:3])
            case ["f", *corners] if len(corners) >= 3:
                indices = [int(corner.partition("/")[0]) for corner in corners]
                polygons[len(indices)].append([index + len(points) if index < 0 else index - 1 for index in indices])
    vertices, groups = np.array(points, float), [np.array(group) for group in polygons.values()]
    if any(group.min() < 0 or group.max() >= len(vertices) for group in groups):
        raise ValueError(f"a face names a vertex that is not among its {len(vertices)}")
    return [Trimesh(vertices, _triangulate(vertices, group), process=False) for group in groups]


def gltf_json(path: Path) -> bytes:
    """The whole of a .gltf, or the first chunk of a .glb."""
    with path.open("rb") as file:
        size = int.from_bytes(file.read(20)[12:16], "little") if path.suffix.lower() == ".glb" else -1
        return file.read(size)


def _check_gltf(path: Path) -> None:
    document = json.loads(gltf_json(path))
    meshes = document.get("meshes", [])
    used = [
        i for mesh in meshes for p in mesh["primitives"] for i in (p["attributes"].get("POSITION"), p.get("indices"))
    ]
    features = {name: name in document.get("extensionsUsed", ()) for name in UNREAD_EXTENSIONS} | {
        "sparse accessors": any("sparse" in document["accessors"][index] for index in used if index is not None),
        "morph weights": any(any(each.get("weights", ())) for each in meshes + document.get("nodes", [])),
    }
    if found := [name for name, present in features.items() if present]:
        raise ViewbenchError(f"{path}: uses {found[0]}, which scoring does not read; export it as plain triangles")


def _read_with_trimesh(path: Path) -> list[Trimesh]:
    if path.suffix.lower() in (".glb", ".gltf"):
        _check_gltf(path)
    scene, parts = trimesh.load_scene(path, process=False, skip_materials=True), []
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        if isinstance(part := scene.geometry[name], Trimesh) and len(part.faces):
            if (promised := part.metadata.get("_ply_raw", {}).get("face", {}).get("length", 0)) > len(part.faces):
                raise ValueError(f"it is cut short, after {len(part.faces)} of {promised} faces")
            parts.append(Trimesh(part.vertices, part.faces, process=False).apply_transform(transform))
    return parts


def read_mesh(path: Path) -> Trimesh:
    """All the triangles of a file, with its node transforms applied and without its materials."""
    with reading(path, "a mesh"), np.errstate(invalid="ignore"):
        parts = _read_obj(path) if path.suffix.lower() == ".obj" else _read_with_trimesh(path)
        mesh = cast(Trimesh, trimesh.util.concatenate(parts)) if parts else Trimesh()
        mesh.remove_unreferenced_vertices()
    if not np.isfinite(mesh.vertices).all():
        raise ViewbenchError(f"{path}: has NaN or infinite vertices")
    if not mesh.area > 0:
        raise ViewbenchError(f"{path}: the mesh is empty: it has no triangle with an area; is it points, or cut short?")
    return mesh
