import numpy as np
import pytest
import trimesh
from helpers import cast_views, chiral
from scipy.spatial.transform import Rotation

from viewbench.core.images import to_bytes
from viewbench.datasets.generated import generate_object
from viewbench.datasets.sixview import COLOUR, NORMALS, SixViews
from viewbench.eval.images.agreement import agreement
from viewbench.eval.meshes.duplicates import candidates, shape_distance, signature
from viewbench.geometry.raycast import first_hits

BALL = trimesh.creation.icosphere(3, 0.4)


@pytest.mark.parametrize("camera", ["orthographic", "perspective"])
def test_true_views_of_a_painted_ball_agree_and_swapped_ones_do_not(camera):
    views = cast_views(BALL, 64, camera=camera)
    hit, points, _ = first_hits(BALL, views.cameras)
    views.pixels[COLOUR, hit, :3] = to_bytes(0.5 + points)
    true = agreement(views)
    assert true["outline_agreement"] > 0.97
    assert true["colour_disagreement"] < 0.02
    assert agreement(SixViews(views.pixels[:, [0, 5, 4, 3, 2, 1]], camera))["colour_disagreement"] > 0.1


def test_a_side_view_of_half_the_height_halves_the_outlines_of_the_other_five():
    views = cast_views(trimesh.creation.box((0.5, 0.5, 0.5)), 64)
    views.pixels[:, 2, :32] = 0
    assert agreement(views)["outline_agreement"] == pytest.approx((5 * 0.5 + 1) / 6, abs=0.03)


def test_the_domains_agree_as_far_as_their_edges_do():
    pixels = cast_views(chiral(), 64).pixels
    pixels[COLOUR] = pixels[NORMALS]
    assert agreement(SixViews(pixels))["domain_agreement"] == pytest.approx(1)
    pixels[COLOUR] = np.roll(pixels[COLOUR], (5, 5), (1, 2))
    assert agreement(SixViews(pixels))["domain_agreement"] < 0.1


def test_a_twin_is_found_however_it_is_turned_scaled_mirrored_and_cut():
    meshes = [trimesh.Trimesh((each := generate_object(0, index)).vertices, each.faces) for index in range(8)]
    twin = meshes[0].subdivide().apply_scale((-3, 3, 3))
    twin.vertices = twin.vertices @ Rotation.random(rng=1).as_matrix() + 5
    found = dict(candidates(np.array([signature(twin)]), np.array([signature(mesh) for mesh in meshes]), 0.002))
    assert found[0][0] == 0
    assert shape_distance(twin, meshes[0]) < 0.0005 < 0.005 < shape_distance(twin, meshes[7])
