"""Single pictures and six-view folders, as users have them."""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from helpers import cast_views, chiral, photo
from PIL import Image
from scipy.ndimage import binary_fill_holes
from shapes import painted_views, ring

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import composite, read_rgba, to_bytes, to_floats, write_image
from viewbench.datasets.cutouts import read_cutout
from viewbench.datasets.sixview import COLOUR, NORMALS, SixViews
from viewbench.datasets.view_checks import MISTAKES
from viewbench.datasets.view_folders import likely_camera, read_checked
from viewbench.geometry.cameras import FLIP_YZ

RGBA = painted_views(ring(), 200).pixels[COLOUR, 0]


def overlap(first, second):
    first, second = (np.array(Image.fromarray(each[..., 3]).resize((96, 96))) > 127 for each in (first, second))
    return (first & second).sum() / (first | second).sum()


def cutout(tmp_path, picture, name="picture.png", **options):
    write_image(tmp_path / name, picture)
    return read_cutout(tmp_path / name, **options)


def test_a_cut_out_is_centred_wherever_it_lies(tmp_path):
    centred = cutout(tmp_path, RGBA)
    assert np.array_equal(cutout(tmp_path, np.pad(RGBA, ((90, 0), (0, 300), (0, 0)))), centred)
    assert min(centred[[0, -1], :, 3].max(1)) > 0


@pytest.mark.parametrize("name", ["photo.png", "photo.jpg"])
@pytest.mark.parametrize("background", ["white", "black", "lit unevenly"])
def test_a_plain_background_goes_also_from_a_hole(tmp_path, background, name):
    uneven = np.linspace(0.8, 0.95, 200)[:, None, None] + np.random.default_rng(0).normal(0, 0.01, (200, 200, 3))
    colour, alpha = np.split(to_floats(RGBA), [3], -1)
    picture = colour * alpha + {"white": 1, "black": 0, "lit unevenly": uneven}[background] * (1 - alpha)
    assert overlap(cutout(tmp_path, picture, name), cutout(tmp_path, RGBA)) > 0.9


def test_a_highlight_is_no_hole(tmp_path):
    picture = np.ones((100, 100, 3))
    picture[20:80, 20:80], picture[40:60, 40:60], picture[30:32, 30:32] = 0.3, 0.98, 1
    assert cutout(tmp_path, picture)[..., 3].min() == 255


def test_a_photo_is_turned_as_its_camera_says(tmp_path):
    picture, exif = to_bytes(composite(cast_views(chiral(), 128).pixels[COLOUR, 0])), Image.Exif()
    exif[0x112] = 6
    Image.fromarray(np.rot90(picture)).save(tmp_path / "turned.png", exif=exif)
    assert np.array_equal(read_cutout(tmp_path / "turned.png"), cutout(tmp_path, picture))


def test_another_background_takes_the_matting_extra(tmp_path, monkeypatch):
    busy = photo(0, 200, 200)
    monkeypatch.setitem(sys.modules, "rembg", None)
    with pytest.raises(ViewbenchError, match=r"not plain.*\[matting\]"):
        cutout(tmp_path, busy)
    remove = lambda image, session, only_mask: Image.fromarray(RGBA[..., 3])  # noqa: E731
    stand_in = SimpleNamespace(__spec__=ModuleSpec("rembg", None), new_session=str, remove=remove)
    monkeypatch.setitem(sys.modules, "rembg", stand_in)
    assert overlap(cutout(tmp_path, busy), cutout(tmp_path, RGBA)) == 1


@pytest.mark.parametrize("picture", [np.zeros((40, 40, 4)), np.ones((40, 40, 3))])
def test_a_picture_of_nothing_is_refused(tmp_path, picture):
    with pytest.raises(ViewbenchError, match="shows no object"):
        cutout(tmp_path, picture)


def test_real_inputs_are_found_again_on_a_plain_background(real_data, tmp_path):
    for file in sorted((real_data / "sixview/inputs").iterdir()):
        colour, alpha = np.split(to_floats(np.pad(read_rgba(file), ((20, 20), (20, 20), (0, 0)))), [3], -1)
        assert overlap(cutout(tmp_path, colour * alpha + (0.3, 0.5, 0.9) * (1 - alpha)), read_cutout(file)) > 0.95, file


def checked(views, folder):
    views.write(folder)
    return read_checked(folder, "orthographic")


@pytest.mark.parametrize("mistake", [*MISTAKES, "be in each view's own camera frame"])
def test_normals_in_another_frame_are_named(tmp_path, mistake):
    views = painted_views(ring().apply_transform(trimesh.transformations.euler_matrix(0.9, 0.5, 0.1)), 64)
    own = np.array([(FLIP_YZ @ camera.world_to_camera)[:3, :3] for camera in views.cameras])[:, None]
    checked(views, tmp_path)
    views.pixels[NORMALS, ..., :3] = to_bytes((views.normals @ MISTAKES.get(mistake, own).mT + 1) / 2)
    with pytest.raises(ViewbenchError, match=f"wrong frame: they seem to {mistake}"):
        checked(views, tmp_path)


def test_an_empty_mask_is_named_unless_the_object_is_a_sheet(tmp_path):
    assert not checked(cast_views(trimesh.creation.box((0.6, 0.6, 1e-4)), 32), tmp_path).masks[2].any()
    views = cast_views(chiral(), 32)
    views.pixels[:, 3] = 0
    with pytest.raises(ViewbenchError, match="mask is empty in back"):
        checked(views, tmp_path)


def test_normals_on_grey_are_refused(tmp_path):
    pictures = to_bytes(composite(cast_views(chiral(), 32).pixels, 0.5))
    with pytest.raises(ViewbenchError, match="mask fills the picture"):
        checked(SixViews(np.pad(pictures, [(0, 0)] * 4 + [(0, 1)], constant_values=255)), tmp_path)


def test_missing_views_and_mixed_sizes_are_named(tmp_path):
    cast_views(chiral(), 32).write(tmp_path)
    write_image(tmp_path / "rgb_000_left.png", photo(0, 16, 16))
    with pytest.raises(ViewbenchError, match=r"rgb_000_left\.png: is 16 x 16"):
        read_checked(tmp_path, "orthographic")
    (tmp_path / "normals_000_back.png").unlink()
    with pytest.raises(ViewbenchError, match=r"lacks normals_000_back\.png"):
        read_checked(tmp_path, "orthographic")


def test_the_released_models_views_pass(real_data):
    assert read_checked(real_data / "sixview/turtle").camera == "perspective"  # they were drawn from a photo


@pytest.mark.parametrize("camera", ["orthographic", "perspective"])
@pytest.mark.parametrize("mesh", [chiral(), chiral().apply_scale([1, -1, -1])])
def test_the_camera_type_shows_in_the_outlines(mesh, camera):
    assert likely_camera(SixViews(painted_views(mesh, 96, camera).pixels)) == camera


def test_a_trimmed_cut_out_keeps_its_alpha_and_a_stray_pixel_does_not_count(tmp_path):
    box = np.full((200, 150, 4), (200, 30, 30, 255), np.uint8)
    box[60:120, 40:110, :3], box[:3, :3, 3] = (250, 220, 0), 0
    assert len(cutout(tmp_path, box)) == 200
    (stray := RGBA.copy())[2, 2] = 200
    assert np.array_equal(cutout(tmp_path, stray), cutout(tmp_path, RGBA))


def test_a_tight_crop_and_a_screenshots_clear_margin(tmp_path):
    expected = cutout(tmp_path, RGBA)
    tight = to_bytes(np.dstack([composite(expected), np.ones(expected.shape[:2])]))
    assert overlap(cutout(tmp_path, tight), expected) > 0.93
    assert overlap(cutout(tmp_path, np.pad(tight, ((30, 30), (30, 30), (0, 0))), background="plain"), expected) > 0.93


@pytest.mark.parametrize("quality", [75, 92])
def test_jpeg_leaves_a_small_handle_open(real_data, tmp_path, quality):
    rgba = np.pad(read_rgba(real_data / "sixview/inputs/teapot.png"), ((10, 10), (10, 10), (0, 0)))
    Image.fromarray(to_bytes(composite(rgba))).save(tmp_path / "teapot.jpg", quality=quality)
    solid = read_cutout(tmp_path / "teapot.jpg")[..., 3] > 127
    assert (binary_fill_holes(solid) & ~solid).sum() > 100


@pytest.mark.parametrize("level", [252, 240])
def test_views_on_a_background_that_is_nearly_white_pass(tmp_path, level):
    views = painted_views(chiral(), 64)
    pictures = np.pad(to_bytes(composite(views.pixels, level / 255)), [(0, 0)] * 4 + [(0, 1)], constant_values=255)
    assert ((checked(SixViews(pictures), tmp_path).masks > 0.5) != (views.masks > 0.5)).mean() < 0.01
