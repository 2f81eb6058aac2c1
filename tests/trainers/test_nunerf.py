from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import trimesh

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import to_floats
from viewbench.core.seeds import rng
from viewbench.datasets.scenes.scene import View
from viewbench.datasets.transparent import room
from viewbench.datasets.transparent.gltf import glass, inner_face
from viewbench.datasets.transparent.scenes import RECIPES, cameras_round, shell_of
from viewbench.geometry.cameras import Camera, look_at
from viewbench.geometry.meshes import grid_points
from viewbench.models.transparent.layers import to_srgb
from viewbench.models.transparent.settings import Networks
from viewbench.models.transparent.stages import Nested, Outer
from viewbench.rendering.refraction import Glass, dot, schlick
from viewbench.rendering.shell import Shell
from viewbench.trainers.harness import Run
from viewbench.trainers.transparent.bounds import Bounds
from viewbench.trainers.transparent.handover import checked, inner_mesh, outer_mesh
from viewbench.trainers.transparent.inner import find_glass, train_inner, without_rim
from viewbench.trainers.transparent.outer import train_outer
from viewbench.trainers.transparent.pixels import Pixels
from viewbench.trainers.transparent.settings import InnerSchedule, OuterSchedule

RUN, UNIT, POINTS = Run(show_progress=False), Bounds(np.zeros(3), 1.0), grid_points(48, 1)
SMALL = {"finest": 16, "background_finest": 32}
PAPERS = {"encoding": "mlp", "indirect": True, "skip": False, "shade_samples": True, "view_octaves": 2}


class TrueRoom(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.tensor((to_floats(room.wall_picture(0)) + 0.055) / 1.055) ** 2.4

    def forward(self, origins, directions):
        middle = -dot(origins, directions)
        length = middle + (middle**2 + room.RADIUS**2 - dot(origins, origins)).sqrt()
        x, y, z = ((origins + length * directions) / room.RADIUS).T
        rows, columns = y.clamp(-1, 1).acos() / torch.pi, x.atan2(z) / (2 * torch.pi) % 1
        return self.linear[(rows * 511.99).long(), (columns * 1023.99).long()]


@pytest.mark.parametrize(("kind", "values"), [("empty", (1.7,)), ("container", (1.33, 1.52, 0.1))])
def test_traced_rays_reach_what_blender_shows_through_the_glass_and_give_its_index(kind, values):
    mesh, cameras = shell_of(RECIPES[kind], rng(0)), cameras_round(4, 64, rng(0))[1:3]
    layers = (
        {"a": (mesh, values[1]), "b": (inner_face(mesh, values[2]), values[0])}
        if values[1:]
        else {"a": (mesh, *values)}
    )
    photos = room.photograph(glass(layers), 0, cameras, 16, 1)
    rows = torch.cat(Pixels([View("", *each) for each in zip(cameras, photos, strict=True)], UNIT, "cpu").rows)
    shell, background = Shell(mesh), TrueRoom()
    origins, directions, photo = (rows := rows[shell.faces_hit(rows[:, :3], rows[:, 3:6]) >= 0]).split(3, 1)

    blur = torch.tensor(rng(1).normal(0, 0.22 / cameras[0].intrinsics[0, 0], (16, *directions.shape))).float()
    origins, directions = origins.repeat(16, 1), F.normalize((directions + blur).flatten(0, 1))  # the pixel's filter

    def error(*values):
        way = shell.trace(origins, directions, lambda _: Glass(*torch.tensor([values]).split(1, 1)))
        passing, sound = way.passing * (1 - schlick(-dot(directions, way.entry.normal))), way.outside.sound
        seen = passing * background(way.outside.origin * sound, way.outside.direction) + (1 - passing) * 0.2
        errors = (to_srgb(seen.view(16, -1, 3).mean(0)) - photo).abs().mean(1)
        return errors[sound.view(16, -1).all(0)].median()

    assert error(*values) < 0.035
    assert error(*values) < 0.6 * min(error(values[0] + change, *values[1:]) for change in (-0.1, 0.1))
    model = Nested(Outer(Networks(**SMALL), "glass"), shell, "thick" if values[1:] else "solid", "glass")
    model.background = background
    find_glass(model, rows, RUN)
    assert model.glass(origins[:1]).index.item() == pytest.approx(values[0], abs=0.05)


def ball(radius, centre=(0, 0, 0)):
    return np.linalg.norm(POINTS - centre, axis=-1) - radius


def test_the_hand_over_drops_crumbs_and_cavities_and_smooths_noise():
    field = np.minimum(np.maximum(ball(0.6), -ball(0.3)), ball(0.1, (0.85, 0, 0))) + rng(0).normal(0, 0.01, (48,) * 3)
    mesh = checked(outer_mesh(field))
    assert (mesh.is_volume, mesh.euler_number) == (True, 2)
    np.testing.assert_allclose(np.linalg.norm(mesh.vertices, axis=1), 0.6, atol=0.015)
    assert np.degrees(np.arccos((mesh.vertex_normals * trimesh.unitize(mesh.vertices)).sum(1).clip(0, 1))).mean() < 1.5


@pytest.mark.parametrize(
    ("radius", "message"), [(-1, "found no object"), (0.09, "a tiny one"), (2, "filled its sphere")]
)
def test_a_hand_over_that_cannot_be_made_says_why(radius, message):
    with pytest.raises(ViewbenchError, match=message):
        checked(outer_mesh(ball(radius)))


def test_the_inner_surface_is_cut_to_the_shell_and_may_be_absent():
    shell = trimesh.creation.icosphere(3, 0.5)
    assert inner_mesh(ball(0.9), shell, 0.1).extents == pytest.approx([0.8] * 3, abs=0.02)
    assert inner_mesh(ball(0.1, (0.8, 0, 0)), shell, 0.1) is None


def test_the_rim_is_a_band_inside_the_outline():
    outline = np.pad(np.ones((20, 20), bool), 15)
    assert np.array_equal(without_rim(outline, 0.06), np.pad(np.ones((14, 14), bool), 18))


def test_the_bounds_follow_the_cameras_or_a_cloud_and_a_capture_from_one_side_is_refused(tmp_path):
    cameras = cameras_round(12, 32, rng(0))
    moved = [replace(c, world_to_camera=look_at(10 * c.position + (5, 6, 7), (5, 6, 7))) for c in cameras]
    bounds = Bounds.of(tmp_path, moved)
    assert (*bounds.centre, bounds.radius) == pytest.approx((5, 6, 7, 10), rel=0.04)
    with pytest.raises(ViewbenchError, match="all look one way"):
        Bounds.of(Path(), [Camera(look_at((x, 0, 3), (x, 0, 0)), moved[0].intrinsics, 32, 32) for x in range(4)])
    trimesh.PointCloud([(4, 6, 7), (8, 6, 7)]).export(tmp_path / "object_point_cloud.ply")
    bounds = Bounds.of(tmp_path, moved)
    assert (*bounds.centre, bounds.radius) == (6, 6, 7, 2)
    trimesh.PointCloud([(4, 6, 7), (80, 6, 7)]).export(tmp_path / "object_point_cloud.ply")
    with pytest.raises(ViewbenchError, match=r"cloud\.ply: gives a sphere"):
        Bounds.of(tmp_path, moved)


def noise_pixels(device="cpu"):
    pictures = rng(0).integers(256, size=(3, 16, 16, 4), dtype=np.uint8)
    return Pixels([View("", *each) for each in zip(cameras_round(3, 16, rng(0)), pictures, strict=True)], UNIT, device)


@pytest.mark.parametrize("options", [SMALL, PAPERS], ids=["grid", "paper"])
def test_both_stages_move_their_weights_and_the_second_leaves_the_background(options, device):
    run, networks, short = replace(RUN, accelerator=device), Networks(**options), {"steps": 3, "rays": 64}
    start = train_outer(pixels := noise_pixels(device), networks, OuterSchedule(steps=0), run).state_dict()
    outer = train_outer(pixels, networks, OuterSchedule(**short, sharpness=(20, None), hold=0), run)
    assert not [name for name, each in outer.named_parameters() if each.equal(start[name])]
    model = Nested(outer, Shell(trimesh.creation.icosphere(2, 0.7), run.device), "thin", "glass", tilt=True).to(device)
    before = {name: each.clone() for name, each in model.named_parameters()}
    train_inner(model, pixels, InnerSchedule(**short), run)
    moved = {name.partition(".")[0] for name, each in model.named_parameters() if not each.equal(before[name])}
    assert moved >= {"solid", "glass", "surface", "tilt"}
    assert "background" not in moved


def test_a_stopped_stage_goes_on_to_the_same_weights(tmp_path):
    def stop(step, _):
        if step == 4:
            raise KeyboardInterrupt

    arguments = noise_pixels(), Networks(**SMALL), OuterSchedule(steps=7, rays=64)
    saving = replace(RUN, checkpoint=tmp_path / "checkpoint.pt", checkpoint_seconds=0)
    with pytest.raises(KeyboardInterrupt):
        train_outer(*arguments, replace(saving, log=stop))
    torch.testing.assert_close(*(train_outer(*arguments, run).state_dict() for run in (saving, RUN)), rtol=0, atol=0)
