"""The conventions, through Blender and the command line."""

import shutil
import subprocess

import numpy as np
import pytest
import trimesh
from helpers import cast_views, chiral, rows_of, run
from PIL import Image
from render_check import disagreement
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from viewbench.datasets.blender.client import blender_python
from viewbench.datasets.packed import mirror
from viewbench.datasets.sixview import DEPTH_UNIT, SixViews, list_view_folders, view_path
from viewbench.eval import score_meshes
from viewbench.geometry.mesh_files import read_mesh
from viewbench.geometry.meshes import coloured

SIZE = 64


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendering")
    (objects := folder / "objects/cube").mkdir(parents=True)
    cube = trimesh.creation.box().apply_translation((5, 1, 2))
    coloured(cube.vertices, cube.faces, np.tile([0.8, 0.2, 0.4], (8, 1))).export(objects.parent / "cube.glb")
    for suffix in ("glb", "obj", "ply", "STL"):  # in the folder "cube", whose own views must not replace theirs
        chiral().apply_scale(30).export(objects / f"chiral {suffix}.{suffix}", file_type=suffix.lower())
    run("viewbench", "render", folder / "objects", "--out", folder / "views", "--resolution", SIZE)
    return folder


def test_a_cubes_normals_are_in_the_front_cameras_frame(place):
    views, x, z = SixViews.read(place / "views/cube"), np.eye(3)[0], np.eye(3)[2]
    left_and_right = [(z, z), (z, x), (x, x), (-z, -z), (-x, -x), (-x, z)]
    for normals, expected in zip(views.normals, left_and_right, strict=True):
        np.testing.assert_allclose(normals[SIZE // 2, [SIZE // 2 - 6, SIZE // 2 + 6]], expected, atol=0.01)


def test_a_cubes_size_depth_and_colour(place):
    views, side = SixViews.read(place / "views/cube"), 3**-0.5
    assert views.masks[0].mean() == pytest.approx((side / 1.35) ** 2, rel=0.01)
    depth = np.asarray(Image.open(view_path(place / "views/cube", "depth", "back"))) * DEPTH_UNIT
    assert (depth[32, 32], depth[0, 0]) == pytest.approx((2 - side / 2, 0), abs=1e-3)
    np.testing.assert_allclose(views.colours[:, 26:38, 26:29].mean((1, 2)), [[0.8, 0.2, 0.4]] * 6, atol=0.1)


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply", "STL"])
def test_a_chiral_file_is_rendered_and_stored_unmirrored(place, suffix):
    folder = place / f"views/cube/chiral {suffix}"
    assert ((SixViews.read(folder).masks > 0.5) != cast_views(chiral(), SIZE).masks).mean() < 0.004
    np.testing.assert_allclose(read_mesh(folder / "mesh.glb").center_mass, chiral().center_mass, atol=1e-5)


def test_a_chiral_render_is_fused_unmirrored(place, tmp_path):
    run(
        "viewbench",
        "mesh",
        place / "views/cube/chiral glb",
        "--out",
        tmp_path / "fused.glb",
        "--method",
        "neus",
        "--steps",
        200,
    )
    chiral().export(truth := tmp_path / "truth.glb")
    scores = score_meshes(tmp_path / "fused.glb", truth).metrics
    assert scores["chamfer"] < 0.012
    assert scores["volume_iou"] > 0.75
    assert score_meshes(tmp_path / "fused.glb", truth, axes="-x,y,z").metrics["chamfer"] > 3 * scores["chamfer"]


def test_rendering_again_keeps_finished_work_and_refuses_to_replace_it(place):
    command = "viewbench", "render", place / "objects", "--out", place / "views"
    assert "Rendered 0 of 5" in run(*command, "--resolution", SIZE).stdout
    assert "--overwrite" in run(*command, "--resolution", 16, ok=False).stderr


def test_a_damaged_file_is_named_and_the_others_are_rendered(place, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/broken.glb").write_bytes(b"glTF and no more")
    shutil.copy(place / "objects/cube.glb", tmp_path / "in")
    done = run(
        "viewbench",
        "render",
        tmp_path / "in",
        "--out",
        tmp_path / "out",
        "--resolution",
        32,
        "--random-rotation",
        "--workers",
        1,
        ok=False,
    )
    assert "broken.glb: cannot be read" in done.stderr
    assert [row["id"] for row in rows_of(tmp_path / "out/rejects.csv")] == ["broken"]
    turned = read_mesh(tmp_path / "out/cube/mesh.glb")
    assert turned.extents.max() > 0.6
    assert ((SixViews.read(tmp_path / "out/cube").masks > 0.5) != cast_views(turned, 32).masks).mean() < 0.01


def card(colour, alpha=255, mode="OPAQUE"):
    """A textured square that faces the front camera. Its right half has this alpha."""
    texture = np.full((8, 8, 4), (*colour, 255), np.uint8)
    texture[:, 4:, 3] = alpha
    material = PBRMaterial(baseColorTexture=Image.fromarray(texture), metallicFactor=0, alphaMode=mode)
    corners = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], float)
    visual = TextureVisuals(corners[:, :2], material)
    return trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)], visual=visual, process=False)


CARD_COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200), (200, 200, 30)] * 3


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Rendered by one worker, in perspective, and with z up."""
    (objects := tmp_path_factory.mktemp("awkward") / "objects").mkdir()
    lying = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))
    for index, colour in enumerate(CARD_COLOURS):
        card(colour).apply_transform(lying).export(objects / f"card {index:02d}.glb")
    card((200, 30, 30), 0, "MASK").apply_transform(lying).export(objects / "cut out.glb")
    sides = [card((200, 30, 30)), card((30, 30, 200))]
    sides[1].faces = [(3, 1, 0), (3, 2, 1)]
    trimesh.Scene([side.apply_transform(lying) for side in sides]).export(objects / "doubled.glb")
    chiral().apply_transform(lying).export(objects / "chiral.stl")
    trimesh.PointCloud(chiral().vertices).export(objects / "points.ply")
    trimesh.creation.icosphere(5).export(objects / "large.stl")
    script = "import bpy, sys; bpy.ops.wm.read_factory_settings(use_empty=True); " + (
        "bpy.ops.wm.stl_import(filepath=sys.argv[1], forward_axis='NEGATIVE_Z', up_axis='Y'); "
        "bpy.ops.export_scene.fbx(filepath=sys.argv[2])"
    )
    subprocess.run([*blender_python(script), objects / "chiral.stl", objects / "fbx.fbx"], check=True)
    options = "--camera", "perspective", "--up", "z", "--max-megabytes", 0.5, "--max-rejects", 0.2, "--workers", 1
    run("viewbench", "render", objects, "--out", objects.parent / "views", "--resolution", 48, *options)
    return objects.parent / "views"


def test_no_file_gets_the_textures_of_an_earlier_one(awkward):
    found = [SixViews.read(awkward / f"card {index:02d}").pixels[1, 0, 20:28, 20:28, :3] for index in range(12)]
    np.testing.assert_allclose(np.mean(found, (1, 2)), CARD_COLOURS, atol=35)


@pytest.mark.parametrize("item", ["chiral", "fbx", "cut out", "doubled"])
def test_masks_depths_and_normals_agree_with_rays_cast_at_the_mesh(awkward, item):
    assert disagreement(awkward / item) == pytest.approx({"mask": 0, "depth": 0, "normals": 0}, abs=0.5)
    assert max(disagreement(awkward / item)[name] for name in ("mask", "depth")) < 0.02


@pytest.mark.parametrize("item", ["chiral", "fbx"])
def test_the_up_axis_and_the_perspective_rig(awkward, item):
    views = SixViews.read(awkward / item)
    assert ((views.masks > 0.5) != cast_views(chiral(), 48, camera="perspective").masks).mean() < 0.006


def test_a_cut_out_is_white_and_a_doubled_wall_shows_each_sides_own_colour(awkward):
    np.testing.assert_allclose(SixViews.read(awkward / "cut out").pixels[1, 0, 24, 30], 255, atol=2)
    sides = SixViews.read(awkward / "doubled").pixels[1, [0, 3], 16:32, 16:32, :3].mean((1, 2))
    np.testing.assert_allclose(sides, [(200, 30, 30), (30, 30, 200)], atol=35)


def test_rejects_are_listed_with_their_reasons(awkward):
    assert rows_of(awkward / "rejects.csv") == [
        {"id": "large", "reason": "takes 1.02 MB, over the limit of 0.5"},
        {"id": "points", "reason": "has no surface to render"},
    ]


def test_every_awkward_gltf_file_agrees_with_its_mesh(real_data, tmp_path):
    options = "--resolution", 48, "--samples", 4, "--random-rotation", "--max-rejects", 0
    assert "29 of 29" in run("viewbench", "render", real_data / "gltf-edge", "--out", tmp_path, *options).stdout
    for item, folder in list_view_folders(tmp_path).items():
        found = disagreement(folder)
        assert (found["mask"] < 0.01, found["depth"] < 0.02, found["normals"] < 20) == (True,) * 3, (item, found)


def test_the_mirror_augmentation_gives_the_views_of_the_mirrored_object():
    expected = cast_views(chiral().apply_scale([-1, 1, 1]), 32)
    assert np.abs(SixViews(mirror(cast_views(chiral(), 32).pixels)).over_white() - expected.over_white()).mean() < 1e-3


def test_views_drawn_on_white_are_cut_out_even_if_the_object_is_white():
    views = cast_views(chiral(), 32, colour=(1, 1, 1))
    cut = SixViews.from_white(views.over_white())
    np.testing.assert_allclose(cut.over_white(), views.over_white(), atol=1 / 255)
    assert ((cut.masks > 0.5) == (views.masks > 0.5)).mean() > 0.995


def test_real_generated_views_without_masks_are_read(real_data):
    masks = SixViews.read(real_data / "sixview/turtle").masks > 0.5
    assert masks[:, 95:125, 110:160].all()  # the shell
    assert not masks[:, :50].any()
    assert 0.05 < masks.mean() < 0.5
