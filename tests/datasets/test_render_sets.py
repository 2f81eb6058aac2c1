"""Render sets that exist already, the paper's crop, and the table of rotations."""

import numpy as np
import pytest
from helpers import cast_views, chiral
from PIL import Image
from scipy.spatial.transform import Rotation
from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import file_stamp
from viewbench.core.images import to_bytes
from viewbench.datasets.framing import Framing
from viewbench.datasets.render_sets import read_render_set, stamp_render_set
from viewbench.datasets.rotations import read_rotations
from viewbench.datasets.sixview import COLOUR, NORMALS
from viewbench.geometry.cameras import AZIMUTHS, upright

TURN = Rotation.from_euler("yx", [25, 15], degrees=True).as_matrix()
OBJECT = Trimesh(chiral().vertices @ TURN.T, chiral().faces)


def write_as_wonder3d(folder, camera="orthographic", width=1.35, suffix="png", flip=(1, 1, 1), poses=True):
    """In Blender's world, with z up and the rig turned, and normals in each view's own frame."""
    folder.mkdir(parents=True)
    views, rig = (
        cast_views(OBJECT.copy().apply_scale(1.35 / width), 96, camera=camera),
        Rotation.random(rng=0).as_matrix(),
    )
    for index, (view, azimuth) in enumerate(AZIMUTHS.items()):
        sin, cos = np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))
        axes = np.array([(cos, sin, 0), (0, 0, 1), (sin, -cos, 0)])  # right, up, and towards the camera
        x, y, z = np.moveaxis(views.normals[index], -1, 0)
        normals = to_bytes((np.stack([x, -z, y], -1) @ axes.T * flip + 1) / 2)
        pictures = {
            "rgb": views.pixels[COLOUR, index],
            "normals": np.dstack([normals, views.pixels[NORMALS, index, ..., 3]]),
        }
        for name, picture in pictures.items():
            Image.fromarray(picture).save(folder / f"{name}_000_{view}.{suffix}", lossless=True)
        if poses:
            distance = 2 if camera == "orthographic" else 1.3
            np.savetxt(folder / f"000_{view}_RT.txt", np.column_stack([axes @ rig, (0, 0, -distance)]))
    if poses and camera == "orthographic":
        np.savetxt(folder / "scale_offset_matrix.txt", [1, 0, 0, 0, width])


@pytest.mark.parametrize(
    "options", [{}, {"poses": False}, {"camera": "perspective"}, {"width": 1.25, "suffix": "webp"}], ids=str
)
def test_a_wonder3d_set_is_read_into_our_rig_and_frame(tmp_path, options):
    write_as_wonder3d(tmp_path / "ab/abc", **options)
    [rendering], expected = (
        read_render_set(tmp_path)[0],
        cast_views(OBJECT, 96, camera=options.get("camera", "orthographic")),
    )
    assert (rendering.id, rendering.camera) == ("ab/abc", expected.camera)
    assert np.abs(rendering.views().over_white() - expected.over_white()).mean() < (
        0.006 if "width" in options else 0.001
    )


def test_our_own_set_is_read_as_it_is_beside_theirs_and_a_change_is_seen(tmp_path):
    write_as_wonder3d(tmp_path / "theirs")
    (views := cast_views(OBJECT, 96, camera="perspective")).write(tmp_path / "ours")
    ours, theirs = read_render_set(tmp_path)[0]
    assert (ours.camera, ours.own_frames, theirs.own_frames) == ("perspective", False, True)
    assert np.array_equal(ours.views().pixels, views.pixels)
    before = stamp_render_set(tmp_path, file_stamp)
    Image.new("RGBA", (96, 96)).save(tmp_path / "ours/normals_000_left.png")
    assert stamp_render_set(tmp_path, file_stamp) != before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flip": (1, -1, 1)}, "neither the front camera's frame nor"),
        ({"flip": (1, -1, -1)}, "neither the front camera's frame nor"),
        ({"camera": "perspective", "poses": False}, "not orthographic"),
        ({"width": 1.0, "poses": False}, "too large for the rig"),
    ],
)
def test_another_rig_or_frame_is_refused(tmp_path, options, message):
    write_as_wonder3d(tmp_path / "a", **options)
    with pytest.raises(ViewbenchError, match=message):
        read_render_set(tmp_path)


def test_swapped_poses_and_missing_views_are_refused(tmp_path):
    write_as_wonder3d(folder := tmp_path / "a")
    (folder / "000_left_RT.txt").write_bytes((folder / "000_right_RT.txt").read_bytes())
    with pytest.raises(ViewbenchError, match="the poses of left are not"):
        read_render_set(tmp_path)
    write_as_wonder3d(folder := tmp_path / "b")
    assert list(read_render_set(tmp_path)[1]) == ["a"]
    (folder / "rgb_000_back.png").unlink()
    with pytest.raises(ViewbenchError, match=r"lacks rgb_000_back\.png"):
        read_render_set(tmp_path)


def test_undoing_the_crop_gives_back_the_true_views():
    mesh = OBJECT.copy().apply_scale(0.7).apply_translation((0.12, -0.08, 0))
    truth = cast_views(mesh, 256)
    framing = Framing.of_input(truth.pixels[COLOUR, 0], 192 / 256)
    rows, columns = np.nonzero(framing.picture(truth.pixels[COLOUR, 0], 256)[..., 3] > 127)
    assert (columns.min(), columns.max(), (rows.min() + rows.max()) / 2) == pytest.approx((32, 223, 127.5), abs=1.5)
    # What a perfect model would draw: the object that the cropped picture shows.
    low, high = mesh.bounds[:, :2]
    seen = mesh.copy().apply_translation((*-(low + high) / 2, 0)).apply_scale(0.75 * 1.35 / (high - low).max())
    undone = framing.inverse.apply(cast_views(seen, 256), 256).masks > 0.5
    assert ((undone & (truth.masks > 0.5)).sum((1, 2)) / (undone | (truth.masks > 0.5)).sum((1, 2))).min() > 0.95


def test_training_views_are_cropped_so_that_all_six_just_fit():
    views = cast_views(OBJECT, 128)
    covered = np.argwhere(Framing.of_views(views, 0.75).apply(views, 64).masks.max(0) > 0.5)
    assert np.abs(covered + 0.5 - 32).max() == pytest.approx(23.5, abs=1)


@pytest.mark.parametrize("axis", ["x", "y", "z", "-x", "-y", "-z"])
def test_the_up_axis_is_turned_up_without_a_mirror(axis):
    np.testing.assert_array_equal(upright(axis)[:, "xyz".index(axis[-1])], (0, -1 if "-" in axis else 1, 0))
    assert np.linalg.det(upright(axis)) == 1


def test_a_yaw_turns_the_front_of_a_mesh_to_the_right(tmp_path):
    (file := tmp_path / "turns.csv").write_text('\ufeffYaw, ID\r\n90, "a, b"\r\n\r\n0,c\r\n', newline="")
    np.testing.assert_allclose(read_rotations(file, ["a, b", "c"])["a, b"] @ (0, 0, 1), (1, 0, 0), atol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id;yaw\na;9", "first line"),
        ("id,yaw\na,22,5", "one number"),
        ("id,yaw\na,nan", "one number"),
        ("id,yaw\na,1\na,2", "twice"),
        ("id,yaw\nb,1", "no mesh for b"),
        ("id,yaw\n", "no row for a"),
    ],
)
def test_a_doubtful_table_of_rotations_is_refused(tmp_path, text, message):
    (tmp_path / "turns.csv").write_text(text)
    with pytest.raises(ViewbenchError, match=message):
        read_rotations(tmp_path / "turns.csv", ["a"])
