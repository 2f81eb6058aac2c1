import json

import numpy as np
import pytest
from helpers import chiral, folder_of, photo

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import to_bytes
from viewbench.datasets.scenes.formats import capture_digest
from viewbench.datasets.scenes.reading import read_scene
from viewbench.datasets.scenes.start_points import guess_points
from viewbench.eval.meshes.surfaces import sample
from viewbench.geometry.cameras import Camera, intrinsics, look_at, orbit
from viewbench.geometry.raycast import first_hits

EYES = [orbit(10 * index, 20, 4) for index in range(9)]


def opengl_pose(eye):
    right, down, forward = look_at(eye)[:3, :3]
    return np.vstack([np.column_stack([right, -down, -forward, eye]), [0, 0, 0, 1]])


@pytest.fixture(params=["llff", "transforms"])
def capture(request, tmp_path):
    folder_of(tmp_path / "images", {f"{index:02d}": photo(index) for index in range(9)})
    if request.param == "llff":  # columns: down, right, back, position, and the size of photos twice as large
        poses = [opengl_pose(eye)[:3] for eye in EYES]
        blocks = [np.column_stack([-p[:, 1], p[:, 0], p[:, 2], p[:, 3], (80, 96, 100)]).ravel() for p in poses]
        np.save(tmp_path / "poses_bounds.npy", np.column_stack([blocks, [(2, 6)] * 9]))
    else:
        frames = [
            {"file_path": f"./images/{i:02d}", "transform_matrix": opengl_pose(e).tolist()} for i, e in enumerate(EYES)
        ]
        document = {"camera_angle_x": 2 * np.arctan(24 / 50), "frames": frames[::-1]}
        (tmp_path / "transforms.json").write_text(json.dumps(document), encoding="utf-8-sig")
    return tmp_path


def test_both_formats_give_the_same_cameras_and_hold_out_every_eighth(capture):
    scene = read_scene(capture)
    assert [view.name for view in scene.test] == ["00", "08"]
    for view in scene.train + scene.test:
        np.testing.assert_allclose(view.camera.world_to_camera, look_at(EYES[int(view.name)]), atol=1e-9)
        np.testing.assert_allclose(view.camera.intrinsics, [[50, 0, 24], [0, 50, 20], [0, 0, 1]], atol=1e-9)
        assert np.array_equal(view.rgba[..., :3], photo(int(view.name)))


def test_a_written_scene_reads_back_the_same(capture, tmp_path_factory):
    scene, folder = read_scene(capture, downscale=2), tmp_path_factory.mktemp("scene")
    scene.write(folder)
    again = read_scene(folder)
    assert [view.name for view in again.test] == ["00", "08"]
    for first, second in zip(scene.train + scene.test, again.train + again.test, strict=True):
        assert np.array_equal(first.rgba, second.rgba)
        np.testing.assert_allclose(
            first.camera.project(scene.points[:5, :3])[0], second.camera.project(again.points[:5, :3])[0], atol=1e-3
        )


def test_the_digest_follows_the_photos_and_nothing_else(capture):
    before = capture_digest(capture)
    (capture / "notes.txt").write_text("hello")
    assert capture_digest(capture) == before
    folder_of(capture / "images", {"03": photo(99)})
    assert capture_digest(capture) != before


def test_a_photo_of_another_shape_is_named(capture):
    folder_of(capture / "images", {"03": photo(3, 48, 40)})
    if (file := capture / "transforms.json").exists():
        file.write_text(json.dumps({**json.loads(file.read_bytes()), "w": 48, "h": 40}))
    with pytest.raises(ViewbenchError, match=r"03\.png: is 40 x 48"):
        read_scene(capture)


def test_real_points_take_their_colours_from_the_photos(real_data):
    scene = read_scene(real_data / "scenes/llff/fern")
    view = scene.train[8]
    x, y = view.camera.project(scene.points[:, :3])[0].astype(int).T
    seen = (x >= 0) & (x < view.camera.width) & (y >= 0) & (y < view.camera.height)
    assert np.corrcoef(view.picture[y[seen], x[seen]].ravel(), scene.points[seen, 3:].ravel())[0, 1] > 0.5


def test_guessed_points_lie_on_a_cut_out_object():
    mesh, lens = chiral(), intrinsics(120, 120, 24, 24)
    cameras = [Camera(look_at(orbit(30 * k, 25 * (k % 3 - 1), 3)), lens, 48, 48) for k in range(12)]
    hit, positions, _ = first_hits(mesh, cameras)
    photos = np.zeros((*hit.shape, 4))
    photos[hit] = np.column_stack([positions + 0.5, np.ones(len(positions))])
    points = guess_points(cameras, list(to_bytes(photos)), None)[:, :3]
    assert np.median(sample(mesh, 20_000, "").nearest(points)[0]) < 0.02


def test_validation_views_come_from_the_training_views_and_test_views_are_dropped(capture):
    scene = read_scene(capture, validation=True)
    assert [[view.name[1] for view in side] for side in (scene.train, scene.test)] == [list("123567"), ["4"]]
