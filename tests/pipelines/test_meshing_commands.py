import av
import numpy as np
import pytest
import trimesh
from helpers import cast_views, chiral, cli, rows_of
from shapes import ball, painted_views

from viewbench.core.images import composite, read_rgba, write_image
from viewbench.datasets.blender.client import shoot
from viewbench.datasets.sixview import COLOUR, SixViews
from viewbench.eval import score_meshes


def test_blender_shows_the_textured_mesh_upright_and_unmirrored(tmp_path):
    truth = ball(0.22).union(ball(0.15, (0.25, 0.05, 0))).union(ball(0.1, (0, 0.25, 0.1)))
    (views := painted_views(truth, 96)).write(tmp_path / "views")
    cli("mesh", tmp_path / "views", "--out", tmp_path / "mesh.glb", "--texture-size", 256)
    truth.export(tmp_path / "truth.glb")
    scores = score_meshes(tmp_path / "mesh.glb", tmp_path / "truth.glb", metrics="chamfer,watertight").metrics
    assert (scores["chamfer"] < 0.006, scores["watertight"]) == (True, 1)
    shots, solid = shoot(tmp_path / "mesh.glb", views.cameras, 16, 1, normalise=False), views.masks > 0.99
    assert ((shots.colours[..., 3] > 127) != (views.masks > 0.5)).mean() < 0.003
    assert np.median(np.abs(shots.colours[solid, :3] / 255 - views.colours[solid])) < 0.04


def test_an_open_mesh_is_not_watertight(tmp_path):
    trimesh.Trimesh(chiral().vertices, chiral().faces[1:]).export(file := tmp_path / "open.glb")
    assert score_meshes(file, file, metrics="watertight").metrics == {"watertight": 0}


def test_one_photo_becomes_views_a_mesh_and_a_turntable(finished, tmp_path):
    picture = composite(cast_views(chiral(), 128).pixels[COLOUR, 0], 0.9)
    write_image(tmp_path / "photo.jpg", np.pad(picture, ((0, 0), (150, 0), (0, 0)), "edge"))
    command = "image-to-3d", tmp_path / "photo.jpg", "--model", finished / "outputs/models/0", "--out"
    out = tmp_path / "out"
    assert "not refined" not in cli(*command, out).stderr
    found = np.argwhere(read_rgba(out / "input.png")[..., 3] > 127)
    assert (found.min(0) + found.max(0)) / 2 == pytest.approx([127.5] * 2, abs=2)
    assert SixViews.read(out / "views").size == 32
    assert trimesh.load_mesh(out / "mesh.glb").visual.material.baseColorTexture.size == (1024, 1024)
    with av.open(out / "turntable.mp4") as video:
        assert video.streams.video[0].frames == 48
    assert "--overwrite" in cli(*command, out, ok=False).stderr


def test_the_pipeline_compares_the_meshers_and_the_enhancer(finished):
    meshes, pictures, enlarged = (
        {(row["method"], row["metric"]) for row in rows_of(finished / f"reports/tables/image_to_3d_{name}.csv")}
        for name in ("meshers_generated_meshes", "meshers_generated_pictures", "enhancer_pictures")
    )
    for method in ("hull", "neus", "initial", "coarse", "textured", "refined"):
        assert meshes >= {(method, metric) for metric in ("chamfer", "volume_iou", "fscore", "watertight")}
        assert pictures >= {(method, "psnr"), (method, "lpips_vgg")}
    assert enlarged >= {("enhancer", "lpips_vgg"), ("bicubic", "lpips_vgg")}
    rows = [row for row in rows_of(finished / "reports/costs.csv") if row["dataset"] == "generated, generated views"]
    seconds = {row["method"]: float(row["seconds"]) for row in rows}
    assert 0 < seconds["initial"] < seconds["coarse"] < seconds["textured"]


def test_meshers_are_compared_on_a_folder_of_meshes(tmp_path):
    (meshes := tmp_path / "scans").mkdir()
    ball(0.22).union(ball(0.15, (0.25, 0.05, 0))).export(meshes / "a.obj")
    command = "compare-meshers", meshes, "--out", tmp_path / "out", "--resolution", 64, "--workers", 1
    assert "needs --model" in cli(*command, "--views", "generated", ok=False).stderr
    cli(*command, "--views", "corrupted", "--methods", "hull,coarse", "--ablations", "no-alignment")
    chamfer = {
        r["method"]: float(r["value"])
        for r in rows_of(tmp_path / "out/reports/results.csv")
        if r["metric"] == "chamfer"
    }
    assert chamfer["coarse"] < min(chamfer["hull"], chamfer["no-alignment"])
