import math

import numpy as np
import pytest
import torch
import trimesh
from helpers import cast_views

from viewbench.core.errors import ViewbenchError
from viewbench.geometry.hull import visual_hull
from viewbench.rendering.volume import interval_weights
from viewbench.trainers.fusion.neus import fuse, without_outliers
from viewbench.trainers.fusion.settings import NeusSettings
from viewbench.trainers.fusion.trust import geometry_weights
from viewbench.trainers.harness import Run


def test_outlier_dropping_drops_the_largest_errors():
    errors = torch.tensor([0.9, 0.1, 0.5, 0.2, 0.3, 7.0], requires_grad=True)
    loss = without_outliers(errors, torch.tensor([1.0, 1, 1, 1, 1, 0]), 0.8)
    assert loss.item() == pytest.approx(0.275)
    assert torch.autograd.grad(loss, errors)[0].tolist() == [0, 0.25, 0.25, 0.25, 0.25, 0]


def test_a_normal_counts_by_how_it_faces_its_camera():
    normals = torch.tensor([[0, 0, 1.0], [0.8, 0, 0.6], [1, 0, 0], [0, 0, -1]])
    weights = geometry_weights(normals @ torch.tensor([0, 0, -1.0]), -0.1)
    assert weights.tolist() == pytest.approx([math.e, math.exp(0.6), 0, 0])


def test_a_plane_stops_the_light_at_its_depth():
    depths = torch.linspace(0, 2, 401)
    weights = interval_weights(0.5 * (1.3 - depths), 100.0)
    assert (weights.sum().item(), (weights @ (depths[1:] + depths[:-1]) / 2).item()) == pytest.approx(
        (1, 1.3), abs=1e-3
    )


def test_normals_recover_a_dent_that_no_outline_shows():
    dent = trimesh.creation.icosphere(3, 0.2).apply_translation((0, 0, 0.38))
    views = cast_views(trimesh.creation.box([0.55] * 3).difference(dent), 64)
    mesh = fuse(views, NeusSettings(steps=400, grid=64), Run(threads=2, show_progress=False))
    fronts = [
        each.ray.intersects_location([[0.003, 0.002, 2]], [[0, 0, -1]])[0][:, 2].max()
        for each in (mesh, visual_hull(views.masks, views.cameras, 64))
    ]
    assert fronts == pytest.approx([0.18, 0.275], abs=0.035)
    assert mesh.is_volume
    linear = mesh.visual.vertex_attributes["color"][:, :3] / 255
    np.testing.assert_allclose(np.median(linear, 0) ** (1 / 2.2), (0.8, 0.3, 0.1), atol=0.05)


def test_a_sheet_has_a_hull_and_a_mesh_though_two_views_are_empty():
    views = cast_views(trimesh.creation.box((0.6, 0.6, 1e-4)), 16)
    assert not views.masks[2].any()
    for mesh in (visual_hull(views.masks, views.cameras, 32), fuse(views, NeusSettings(steps=40, grid=32), Run())):
        assert mesh.extents[:2] == pytest.approx([0.6, 0.6], abs=0.25)


def test_empty_masks_are_named():
    views = cast_views(trimesh.creation.box([0.5] * 3), 16)
    views.pixels[:, 1:] = 0
    with pytest.raises(ViewbenchError, match="mask is empty in front_right, right"):
        fuse(views, NeusSettings(), Run())
