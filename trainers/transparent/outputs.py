"""Run a stage on a scene, and write what it found. Meshes are written in the frame of the capture's cameras."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from trimesh import Trimesh
from trimesh.geometry import align_vectors

from viewbench.core.files import write_record
from viewbench.core.images import Array, tile, write_image
from viewbench.core.seeds import rng
from viewbench.datasets.scenes.scene import Scene
from viewbench.datasets.transparent.gltf import Part, glass, inner_face, write_parts
from viewbench.datasets.transparent.room import photograph
from viewbench.datasets.transparent.scenes import cameras_round
from viewbench.geometry.meshes import coloured, write_mesh
from viewbench.models.transparent.layers import to_srgb
from viewbench.models.transparent.settings import Interface, Networks
from viewbench.models.transparent.stages import Nested, Outer
from viewbench.models.weight_files import read_network, write_network
from viewbench.rendering.shell import Shell
from viewbench.trainers.harness import Run
from viewbench.trainers.transparent.bounds import Bounds
from viewbench.trainers.transparent.handover import checked, inner_mesh, outer_mesh
from viewbench.trainers.transparent.inner import train_inner
from viewbench.trainers.transparent.outer import train_outer
from viewbench.trainers.transparent.pixels import AT_ONCE, Pixels, picture_of
from viewbench.trainers.transparent.settings import InnerSchedule, OuterSchedule

STAGE_1 = "stage1.safetensors"
MARGIN = 0.04  # a surface so near the shell is taken for an error of the shell
NEW_ROOM, RELIT_VIEWS, RELIT_SIZE, RELIT_SAMPLES = 2**31, 4, 128, 48
Parts = dict[str, Part]


def _write_pictures(model: nn.Module, scene: Scene, bounds: Bounds, out: Path) -> None:
    for view in scene.test:
        write_image(out / f"test/pred/{view.name}.png", picture_of(model, view.camera, bounds))


def _in_world(mesh: Trimesh, bounds: Bounds) -> Trimesh:
    return Trimesh(bounds.centre + bounds.radius * mesh.vertices, mesh.faces, process=False)


def run_outer(scene: Scene, bounds: Bounds, networks: Networks, schedule: OuterSchedule, run: Run, out: Path) -> None:
    """Writes outer.glb only if the field has an inside."""
    model = train_outer(Pixels(scene.train, bounds, run.device), networks, schedule, run)
    about = {"networks": networks.model_dump(), "shading": schedule.shading, "grid": schedule.grid}
    write_network(out / STAGE_1, model, "nu-nerf", about | {"centre": bounds.centre.tolist(), "radius": bounds.radius})
    with run.reproducibly():
        _write_pictures(model, scene, bounds, out)
        if (mesh := outer_mesh(model.solid.distances(schedule.grid).cpu().numpy())) is not None:
            write_mesh(out / "outer.glb", _in_world(mesh, bounds))


def read_outer(folder: Path) -> tuple[Outer, Bounds, int]:
    """With the grid that it is meshed on."""
    model, record = read_network(
        path := folder / STAGE_1, "nu-nerf", lambda r: Outer(Networks.parse(r["networks"], str(path)), r["shading"])
    )
    return model, Bounds(np.array(record["centre"]), record["radius"]), record["grid"]


@torch.no_grad()
def _colours(model: Nested, vertices: Array, device: torch.device) -> Array:
    """As each point looks from straight above it."""
    found = []
    for points in torch.tensor(vertices, dtype=torch.float32, device=device).split(AT_ONCE):
        _, gradients, features = model.solid.field.probe(points)
        normals = F.normalize(gradients, dim=-1)
        found.append(to_srgb(model.solid.shader(features, points, normals, -normals)))
    return torch.cat(found).clamp(0, 1).cpu().numpy()


def _parts(shell: Trimesh, material: dict[str, float], inner: Trimesh | None, colours: Array | None) -> Parts:
    layers = {"outer": (shell, material.get("wall_index", material["index"]))}
    if "thickness" in material:
        layers["filling"] = inner_face(shell, material["thickness"]), material["index"]
    held = {} if inner is None or colours is None else {"inner": Part(coloured(inner.vertices, inner.faces, colours))}
    return glass(layers) | held


def run_inner(
    scene: Scene, stage_1: Path, interface: Interface, schedule: InnerSchedule, run: Run, out: Path,
    given_shell: Trimesh | None = None,
) -> Parts:  # fmt: skip
    """Writes inner.glb only if something is found inside. Returns the result in the unit sphere, for `relight`."""
    with run.reproducibly():
        outer, bounds, grid = read_outer(stage_1)
        if given_shell is None:
            shell = checked(outer_mesh(outer.to(run.device).solid.distances(grid).cpu().numpy()))
        else:
            shell = Trimesh((given_shell.vertices - bounds.centre) / bounds.radius, given_shell.faces)
        tilt = schedule.tilt is not None and given_shell is None
        model = Nested(outer, Shell(shell, run.device), interface, schedule.shading, tilt).to(run.device)
        model.glass.straight = schedule.straight
        train_inner(model, Pixels(scene.train, bounds, run.device), schedule, run)
        _write_pictures(model, scene, bounds, out)
        found = model.glass(model.shell.corners[:, 0, :3])
        material = {name: each.mean().item() for name, each in vars(found).items() if each is not None}
        distances = model.solid.distances(schedule.grid).cpu().numpy()
        inner = inner_mesh(distances, shell, MARGIN)
        colours = None if inner is None else _colours(model, inner.vertices, run.device)
    scaled = {name: value * (bounds.radius if name == "thickness" else 1) for name, value in material.items()}
    write_record(out / "material.json", "glass", scaled)
    parts = _parts(_in_world(shell, bounds), scaled, inner and _in_world(inner, bounds), colours)
    write_parts(out / "scene.glb", parts)
    write_mesh(out / "outer.glb", _in_world(shell, bounds))
    if inner is not None:
        write_mesh(out / "inner.glb", parts["inner"].mesh)
    return _parts(shell, material, inner, colours)


def relight(parts: Parts, scene: Scene, threads: int, out: Path) -> None:
    """Blender's pictures of the result, upright as in its photos, in a room that it has never been in."""
    turn = align_vectors(-np.mean([view.camera.camera_to_world[:3, 1] for view in scene.train], 0), (0, 1, 0))
    cameras = cameras_round(RELIT_VIEWS + 2, RELIT_SIZE, rng("relit"))[1:-1]
    cameras = [replace(each, world_to_camera=each.world_to_camera @ turn) for each in cameras]
    write_image(out / "relit.png", tile([[*photograph(parts, NEW_ROOM, cameras, RELIT_SAMPLES, threads)[..., :3]]]))
