"""The conventions, through Blender and the command line."""

import shutil

import numpy as np
import pytest
import trimesh
from helpers import cast_views, chiral, run
from PIL import Image

from viewbench.datasets.packed import mirror
from viewbench.datasets.sixview import DEPTH_UNIT, SixViews, view_path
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
    turned = read_mesh(tmp_path / "out/cube/mesh.glb")
    assert turned.extents.max() > 0.6
    assert ((SixViews.read(tmp_path / "out/cube").masks > 0.5) != cast_views(turned, 32).masks).mean() < 0.01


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
