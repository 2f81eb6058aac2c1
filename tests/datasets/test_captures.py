"""Captures as users have them."""

import json
import re

import numpy as np
import pycolmap
import pytest
from helpers import INRIA, folder_of, photo, user_report
from PIL import Image
from scipy.spatial.transform import Rotation
from splat_scenes import photograph, solid
from trimesh.registration import procrustes

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import to_bytes, write_image
from viewbench.datasets.scenes import transforms
from viewbench.datasets.scenes.formats import capture_digest, captures_in, unposed_photos
from viewbench.datasets.scenes.posing import pose_photos
from viewbench.datasets.scenes.reading import read_scene
from viewbench.geometry.cameras import FLIP_YZ, Camera, intrinsics, look_at, orbit

POSES = [look_at(orbit(20 * index, 10, 4)) for index in range(4)]
POINTS = np.array([[0.9, 0.6, 0], [-0.9, 0.5, 0.2], [0.1, -0.7, -0.3], [-0.6, -0.5, 0.4]])
PINHOLE = "PINHOLE 48 40 50 52 23 21"


def write_colmap(folder, cameras, names=None, binary=False):
    """Text files as COLMAP documents them. Image k has camera k, or the last."""
    (model := folder / "sparse/0").mkdir(parents=True)
    (model / "cameras.txt").write_text("".join(f"{k + 1} {camera}\n" for k, camera in enumerate(cameras)))
    lines = []
    for k, (pose, name) in enumerate(zip(POSES, names or [f"{k}.png" for k in range(4)], strict=True)):
        numbers = [*Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True), *pose[:3, 3]]
        lines.append(f"{k + 1} {' '.join(map(str, numbers))} {min(k + 1, len(cameras))} {name}\n\n")
    (model / "images.txt").write_text("".join(lines))
    points = [f"{k + 1} {x} {y} {z} 255 0 51 0.5\n" for k, (x, y, z) in enumerate(POINTS)]
    (model / "points3D.txt").write_text("".join(points))
    if binary:
        pycolmap.Reconstruction(model).write_binary(model)
        for file in model.glob("*.txt"):
            file.unlink()
    return folder


def four_photos(folder, height=40, width=48):
    return folder_of(folder / "images", {str(k): photo(k, height, width) for k in range(4)})


def write_transforms(folder, shared, own=({},) * 4, suffix=".png"):
    frames = [
        {"file_path": f"images/{k}{suffix}", "transform_matrix": (np.linalg.inv(pose) @ FLIP_YZ).tolist(), **fields}
        for k, (pose, fields) in enumerate(zip(POSES, own, strict=True))
    ]
    (folder / "transforms.json").write_text(json.dumps({**shared, "frames": frames}))
    return folder


def all_views(folder, **options):
    return read_scene(folder, holdout=0, **options).train


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("place", [".", "sparse/0"])
def test_a_colmap_model_gives_its_cameras_and_points(tmp_path, binary, place):
    four_photos(tmp_path)
    scene = read_scene(write_colmap(tmp_path, [PINHOLE], binary=binary) / place)
    assert [view.name for view in scene.test + scene.train] == list("0123")
    np.testing.assert_allclose([view.camera.world_to_camera for view in scene.test + scene.train], POSES, atol=1e-9)
    np.testing.assert_allclose(scene.test[0].camera.intrinsics, intrinsics(50, 52, 23, 21))
    np.testing.assert_allclose(scene.points, np.column_stack([POINTS, [(1, 0, 0.2)] * 4]))


def dots(places):
    """A photo with a soft dot at each place."""
    centres = Camera(np.eye(4), np.eye(3), 160, 120).pixel_centres()
    return to_bytes(np.exp(-np.square(centres[:, :, None] - places).sum(-1) / 6).sum(-1))


def assert_dots_reproject(view):
    centres = view.camera.pixel_centres()
    for place in view.camera.project(POINTS)[0]:
        weights = view.picture[..., 0] * (np.linalg.norm(centres - place, axis=-1) < 7)
        np.testing.assert_allclose((centres * weights[..., None]).sum((0, 1)) / weights.sum(), place, atol=0.1)


@user_report(f"{INRIA}/342")
@pytest.mark.parametrize("k1", [-0.3, 0.3])
@pytest.mark.parametrize("writer", ["colmap", "transforms"])
def test_radial_distortion_is_removed(tmp_path, k1, writer):
    for k, pose in enumerate(POSES):
        local = POINTS @ pose[:3, :3].T + pose[:3, 3]
        plane = local[:, :2] / local[:, 2:]
        write_image(tmp_path / f"images/{k}.png", dots(170 * plane * (1 + k1 * (plane**2).sum(1))[:, None] + (77, 62)))
    if writer == "colmap":
        write_colmap(tmp_path, [f"SIMPLE_RADIAL 160 120 170 77 62 {k1}"])
    else:
        write_transforms(tmp_path, {"fl_x": 170, "cx": 77, "cy": 62, "k1": k1})
    for view in all_views(tmp_path):
        assert_dots_reproject(view)


@user_report("WebODM/OpenSplat/issues/72")
@pytest.mark.parametrize("model", [name for name in pycolmap.CameraModelId.__members__ if name != "INVALID"])
def test_each_camera_model_loads_or_is_refused_with_a_remedy(tmp_path, model):
    camera = pycolmap.Camera.create_from_model_name(1, model, 170, 160, 120)
    for index in camera.extra_params_idxs():
        camera.params[index] += 0.02 if "FOV" not in model else 0.6
    for k, pose in enumerate(POSES):
        write_image(tmp_path / f"images/{k}.png", dots(camera.img_from_cam(POINTS @ pose[:3, :3].T + pose[:3, 3])))
    write_colmap(tmp_path, [f"{model} 160 120 {' '.join(map(str, camera.params))}"])
    if model == "EQUIRECTANGULAR":
        with pytest.raises(ViewbenchError, match="EQUIRECTANGULAR; cut it into pinhole views"):
            read_scene(tmp_path)
    else:
        assert_dots_reproject(all_views(tmp_path)[0])


def save_with_orientation(path, pixels, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path, quality=100, subsampling=0, exif=exif)


@user_report("colmap/colmap/issues/1456")
@pytest.mark.parametrize("orientation", [3, 6])
def test_posed_photos_are_used_as_stored(tmp_path, orientation):
    for k in range(4):
        save_with_orientation(tmp_path / f"images/{k}.jpg", photo(k), orientation)
    write_colmap(tmp_path, [PINHOLE], [f"{k}.jpg" for k in range(4)])
    np.testing.assert_allclose(all_views(tmp_path)[2].picture * 255, photo(2), atol=4)


def test_a_photo_is_turned_if_its_camera_fits_it_only_upright(tmp_path):
    for k in range(4):
        save_with_orientation(tmp_path / f"images/{k}.jpg", np.rot90(photo(k)), 6)
    write_transforms(tmp_path, {"fl_x": 50, "w": 48, "h": 40}, suffix=".jpg")
    np.testing.assert_allclose(all_views(tmp_path)[2].picture * 255, photo(2), atol=4)


@user_report("nerfstudio-project/nerfstudio/pull/2860")
def test_intrinsics_follow_each_axis_of_an_odd_photo(tmp_path):
    folder_of(tmp_path / "images_4", {str(k): photo(k, 37, 49) for k in range(4)})
    write_colmap(tmp_path, ["PINHOLE 199 151 200 200 90 80"], [f"{k}.JPG" for k in range(4)])
    for downscale, (width, height) in ((1, (49, 37)), (2, (24, 18))):
        view, x, y = all_views(tmp_path, downscale=downscale)[0], width / 199, height / 151
        assert view.rgba.shape == (height, width, 4)
        np.testing.assert_allclose(view.camera.intrinsics, intrinsics(200 * x, 200 * y, 90 * x, 80 * y))


@user_report("nerfstudio-project/nerfstudio/pull/3232")
def test_cameras_of_two_sizes_shrink_alike(tmp_path):
    folder_of(four_photos(tmp_path), {"0": photo(0, 90, 64)})
    views = all_views(write_colmap(tmp_path, ["SIMPLE_PINHOLE 64 90 70 32 45", PINHOLE]), downscale=2)
    assert [(v.rgba.shape[:2], v.camera.intrinsics[0, 0]) for v in views[:2]] == [((45, 32), 35), ((20, 24), 25)]


@user_report("ArthurBrussee/brush/pull/539")
@pytest.mark.parametrize("suffix", ["", ".png"])
def test_frames_are_found_with_or_without_a_suffix_and_missing_ones_are_named(tmp_path, capsys, suffix):
    images = four_photos(write_transforms(tmp_path, {"fl_x": 50}, suffix=suffix))
    assert len(all_views(tmp_path)) == 4
    (images / "2.png").unlink()
    assert len(all_views(tmp_path)) == 3
    assert f"1 of 4 frames have no photo, and are left out: images/2{suffix}" in capsys.readouterr().err
    images.rename(tmp_path / "elsewhere")
    with pytest.raises(ViewbenchError, match="none of its 4 frames has a photo"):
        read_scene(tmp_path)


@user_report("wanmeihuali/taichi_3d_gaussian_splatting/issues/104")
def test_a_focal_length_may_be_shared_or_a_frames_own_or_an_angle(tmp_path):
    four_photos(tmp_path)
    own = ({}, {"fl_x": 70, "fl_y": 71}, {}, {})
    focals = [v.camera.intrinsics.diagonal()[:2] for v in all_views(write_transforms(tmp_path, {"fl_x": 50}, own))]
    np.testing.assert_allclose(focals[:2], [(50, 50), (70, 71)])
    assert all_views(write_transforms(tmp_path, {"camera_angle_x": np.pi / 2}))[0].camera.intrinsics[
        1, 1
    ] == pytest.approx(24)
    with pytest.raises(ViewbenchError, match="give fl_x or camera_angle_x"):
        read_scene(write_transforms(tmp_path, {}))


@user_report("Fyusion/LLFF/issues/69")
def test_fewer_poses_than_photos_gives_both_counts(tmp_path):
    four_photos(tmp_path)
    np.save(tmp_path / "poses_bounds.npy", np.ones((3, 17)))
    with pytest.raises(ViewbenchError, match=r"has 3 poses, but .* has 4 photos"):
        read_scene(tmp_path)


@user_report(f"{INRIA}/457")
def test_an_empty_test_set_is_an_error_unless_none_is_asked_for(tmp_path):
    names = {"train_filenames": [f"images/{k}.png" for k in range(4)], "test_filenames": ["images/gone.png"]}
    four_photos(write_transforms(tmp_path, {"fl_x": 50, **names}))
    with pytest.raises(ViewbenchError, match="4 training and 0 test views"):
        read_scene(tmp_path)
    assert read_scene(tmp_path, holdout=0).test == []


@user_report(f"{INRIA}/1264")
def test_a_photo_on_both_sides_of_the_split_is_refused(tmp_path):
    names = {"train_filenames": [f"images/{k}.png" for k in range(4)], "test_filenames": ["./images/1"]}
    four_photos(write_transforms(tmp_path, {"fl_x": 50, **names}))
    with pytest.raises(ViewbenchError, match=r"1\.png: is both a training and a test view"):
        read_scene(tmp_path)


def test_colmaps_missing_and_unposed_photos_are_named(tmp_path, capsys):
    names = ["day 1\\0.png", "1.png", "2.png", "lost.png"]
    folder_of(tmp_path / "images", {name: photo(0) for name in ("day 1/0", "1", "2", "blurred")})
    assert [view.name for view in all_views(write_colmap(tmp_path, [PINHOLE], names))] == ["1", "2", "day 1/0"]
    said = capsys.readouterr().err
    assert "1 of 4 frames have no photo, and are left out: lost.png" in said
    assert "1 of 4 photos have no pose, and are left out: blurred.png" in said


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: "\ufeff# A remark\r\n" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n\n", "\n").rstrip(),
        lambda text: text.replace("\n\n", "\n1.5 2e1 -1\n").replace(" ", "\t"),
        lambda text: text.replace("51 0.5", "51 0.5 1 7 2 9"),
        lambda text: re.sub(r"(\d\.png)", r"C:\\Users\\my name\\\1", text),
        lambda text: text.replace(".png", ""),
    ],
    ids=["Windows", "one line for each image", "observations and tabs", "tracks alone", "full paths", "no suffixes"],
)
def test_colmap_text_as_people_write_it(tmp_path, rewrite):
    four_photos(write_colmap(tmp_path, [PINHOLE]))
    before = capture_digest(tmp_path)
    for file in (tmp_path / "sparse/0").iterdir():
        file.write_bytes(rewrite(file.read_text()).encode())
    assert capture_digest(tmp_path) == before


def test_known_poses_need_no_points_and_photos_no_suffix(tmp_path):
    for file in four_photos(write_colmap(tmp_path, [PINHOLE], list("0123"))).iterdir():
        file.rename(file.with_suffix(""))
    (tmp_path / "sparse/0/points3D.txt").unlink()
    assert len(read_scene(tmp_path).points) > 1000


def test_an_unknown_camera_model_is_named(tmp_path):
    with pytest.raises(ViewbenchError, match="no camera model BROWN; write"):
        read_scene(write_colmap(tmp_path, ["BROWN 48 40 50"]))


def test_nerfstudios_other_fields_are_read(tmp_path):
    four_photos(tmp_path)
    before = all_views(write_transforms(tmp_path, {"fl_x": 50, "k1": 0.2, "p1": 0.01, "camera_model": "opencv"}))
    (tmp_path / "images").rename(tmp_path / "images_2")
    fields = {
        "fl_x": 100,
        "w": 96,
        "h": 80,
        "distortion_params": [0.2, 0, 0, 0, 0.01, 0],
        "val_filenames": ["images/2"],
    }
    (view,) = read_scene(write_transforms(tmp_path, fields)).test
    assert np.array_equal(view.rgba, before[2].rgba)


@pytest.mark.parametrize(("scale", "shift", "message"), [(1e-4, 0, "scale it"), (1, 5e6, "move it to the origin")])
def test_units_that_cannot_be_rendered_are_refused(tmp_path, scale, shift, message):
    poses = [np.linalg.inv(pose) @ FLIP_YZ for pose in POSES]
    for pose in poses:
        pose[:3, 3] = pose[:3, 3] * scale + shift
    four_photos(write_transforms(tmp_path, {"fl_x": 50}, [{"transform_matrix": pose.tolist()} for pose in poses]))
    with pytest.raises(ViewbenchError, match=message):
        read_scene(tmp_path)


def test_a_folder_of_captures_is_not_taken_for_one(tmp_path):
    four_photos(write_colmap(tmp_path / "sets/posed", [PINHOLE]))
    folder_of(tmp_path / "plain", {name: photo(0) for name in ("a", "b", "c", "result/test/pred/a")})
    assert captures_in(tmp_path) == [tmp_path / "plain", tmp_path / "sets/posed"]
    assert list(unposed_photos(tmp_path / "plain")) == ["a.png", "b.png", "c.png"]
    with pytest.raises(ViewbenchError, match="holds 2; name one"):
        read_scene(tmp_path)


def test_a_damaged_model_is_named(tmp_path):
    four_photos(write_colmap(tmp_path, [PINHOLE], binary=True))
    (file := tmp_path / "sparse/0/images.bin").write_bytes(file.read_bytes()[:100])
    with pytest.raises(ViewbenchError, match="sparse/0"):
        read_scene(tmp_path)


def test_a_plain_folder_is_posed_the_same_each_time(tmp_path, capsys):
    random = np.random.default_rng(0)
    x, y = random.uniform(-2, 2, (2, 5000))
    wall = solid(np.column_stack([x, y, 0.4 * np.sin(2 * x) * np.cos(2 * y), random.random((5000, 3))]), 0.7)
    eyes = np.array([orbit(7 * k - 17, 6 * (k % 2), 4) for k in range(6)])
    for k, eye in enumerate(eyes):
        rgb = photograph(wall, "", Camera(look_at(eye), intrinsics(330, 330, 140, 100), 280, 200)).rgba[..., :3]
        save_with_orientation(tmp_path / f"{k}.jpg", np.rot90(rgb) if k == 2 else rgb, 6 if k == 2 else 1)
    write_image(tmp_path / "lens cap.png", np.zeros((200, 280, 3)))
    views = all_views(tmp_path)
    assert "1 of 7 photos could not be posed, and are left out: lens cap.png" in capsys.readouterr().err
    assert {view.rgba.shape for view in views} == {(200, 280, 4)}
    positions = np.array([view.camera.position for view in views])
    assert np.abs(procrustes(positions, eyes, reflection=False)[1] - eyes).max() < 0.1
    transforms.write_transforms(pose_photos(tmp_path, unposed_photos(tmp_path)), tmp_path / "result/poses")
    for view, kept in zip(views, all_views(tmp_path / "result/poses"), strict=True):
        np.testing.assert_allclose(kept.camera.world_to_camera, view.camera.world_to_camera, atol=1e-12)
        np.testing.assert_allclose(kept.rgba, view.rgba, atol=1)
    assert len(capture_digest(tmp_path)) == 64


def test_photos_that_do_not_overlap_are_refused(tmp_path):
    with pytest.raises(ViewbenchError, match="no photos could be posed"):
        read_scene(four_photos(tmp_path))


@pytest.mark.parametrize(
    ("scene", "train", "test"),
    [("colmap/room", 35, 6), ("ngp/fox", 43, 7), ("nerf-synthetic/lego", 25, 5), ("llff/fortress", 36, 6)],
)
def test_real_captures_load_with_points_that_have_the_photos_colours(real_data, scene, train, test):
    loaded = read_scene(real_data / "scenes" / scene, downscale=4)
    assert (len(loaded.train), len(loaded.test)) == (train, test)
    view = loaded.train[len(loaded.train) // 2]
    x, y = view.camera.project(loaded.points[:, :3])[0].astype(int).T
    seen = (x >= 0) & (x < view.camera.width) & (y >= 0) & (y < view.camera.height)
    assert np.corrcoef(view.picture[y[seen], x[seen]].ravel(), loaded.points[seen, 3:].ravel())[0, 1] > 0.3
