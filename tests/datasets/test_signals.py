"""Sampling images and shapes, and scoring what was not observed."""

import numpy as np
import pytest
import trimesh
from helpers import folder_of, photo
from shapes import ball

from viewbench.core.errors import ViewbenchError
from viewbench.datasets.signals import shapes
from viewbench.datasets.signals.images import sample_picture
from viewbench.datasets.signals.samples import as_bytes, as_values, grid_of, read_grids
from viewbench.datasets.signals.sets import choose
from viewbench.datasets.signals.settings import SetSettings
from viewbench.eval.benchmarks.fields import NEAR, TrueImage, TrueShape

RANDOM = np.random.default_rng(0)


def sphere_grid(radius, size=32):
    values = (np.linalg.norm(grid_of(size, size, size), axis=1) - radius) / shapes.TRUNCATION
    return as_bytes(values).reshape(size, size, size, 1)


@pytest.mark.parametrize("inside_out", [False, True])
def test_a_spheres_samples_are_its_signed_distances(inside_out):
    mesh = ball(0.6)
    arrays = shapes.sample_shape(
        trimesh.Trimesh(mesh.vertices, mesh.faces[:, ::-1]) if inside_out else mesh, 16, RANDOM
    )
    for name in ("whole", "sparse", "one-sided"):
        expected = np.clip((np.linalg.norm(arrays[name][:, :3], axis=1) - 0.6) / shapes.TRUNCATION, -1, 1)
        np.testing.assert_allclose(arrays[name][:, 3], expected, atol=0.01)
    assert np.abs(arrays["grid"].astype(int) - sphere_grid(0.6, 16)).max() <= 1
    assert arrays["one-sided"][:, 2].min() > -0.05 > -0.5 > arrays["sparse"][:, 2].min()
    assert shapes.surface_of(as_values(arrays["grid"][..., 0])).volume == pytest.approx(mesh.volume, rel=0.05)


def test_a_pictures_samples_are_its_pixels_and_the_half_is_the_left():
    arrays = sample_picture(picture := photo(0, 8, 12), RANDOM)
    np.testing.assert_allclose(
        read_grids(as_values(picture)[None], arrays["whole"][:, :2])[0], arrays["whole"][:, 2:], atol=1e-4
    )
    assert np.array_equal(TrueImage(picture, arrays["half"][:, :2]).hidden, np.tile(np.arange(12) >= 6, (8, 1)))


def test_observed_pixels_are_not_scored():
    truth, guess = np.full((8, 8, 3), 100, np.uint8), np.full((8, 8, 3), 151, np.uint8)
    guess[:, :4] = 0
    assert TrueImage(truth, grid_of(8, 8)[grid_of(8, 8)[:, 1] < 0]).score(guess)["psnr"] == pytest.approx(
        20 * np.log10(5)
    )


def test_the_scores_of_two_spheres_and_of_an_error_where_points_were_observed():
    surface = trimesh.sample.sample_surface(ball(0.6), 4096, seed=0)[0]
    scores = TrueShape(sphere_grid(0.6), np.zeros((0, 3)), surface).score(sphere_grid(0.4))
    assert scores == pytest.approx({"chamfer": 0.2 / (1.2 * 3**0.5), "volume_iou": (4 / 6) ** 3}, rel=0.06)
    grid, (spoilt := sphere_grid(0.6))[:, :, 22:] = grid_of(32, 32, 32), 255
    assert NEAR > 3**0.5 / 32
    assert TrueShape(sphere_grid(0.6), grid[grid[:, 2] > 0.2], surface).score(spoilt)["volume_iou"] == 1
    empty = TrueShape(sphere_grid(0.6), np.zeros((0, 3)), surface).score(np.full_like(spoilt, 255))
    assert empty == pytest.approx({"chamfer": 0.6 / (1.2 * 3**0.5), "volume_iou": 0}, rel=0.02)


@pytest.mark.parametrize("kind", ["images", "objects", "scenes"])
@pytest.mark.parametrize("own", [False, True])
def test_no_two_splits_share_a_source(tmp_path, kind, own):
    for index in range(40 * own):
        (tmp_path / f"{index}.{'png' if kind == 'images' else 'glb'}").touch()
    settings = SetSettings(kind=kind, folder=str(tmp_path) if own else None, train=20, test=5)
    splits = [
        {s for each in choose(settings, split).values() for s in each} for split in ("train", "validation", "test")
    ]
    assert all(splits)
    assert len(set.union(*splits)) == sum(map(len, splits))


def test_a_folders_own_test_split_is_kept_and_too_few_files_are_named(tmp_path):
    folder_of(tmp_path / "all", {f"{split}/{k}": photo(k) for split in ("train", "test") for k in range(9)})
    settings = SetSettings(kind="images", folder=str(tmp_path / "all"))
    assert [*choose(settings, "test")] == [f"test/{k}" for k in range(9)]
    with pytest.raises(ViewbenchError, match="none of its 1 files falls to the"):
        [
            choose(SetSettings(kind="images", folder=str(folder_of(tmp_path / "one", {"a": photo(0)}))), s)
            for s in ("train", "test")
        ]


def test_a_plate_thinner_than_the_offset_is_observed_as_it_is():
    rows = shapes.sample_shape(trimesh.creation.box((1.6, 1.6, 0.02)), 8, RANDOM)["one-sided"]
    rows = rows[np.abs(rows[:, :2]).max(1) < 0.79]
    np.testing.assert_allclose(rows[:, 3] * shapes.TRUNCATION, np.abs(rows[:, 2]) - 0.01, atol=1e-6)
