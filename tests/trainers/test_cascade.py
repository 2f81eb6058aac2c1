import numpy as np
import pytest
import trimesh
from helpers import cast_views, chiral
from shapes import ball, bowl, chamfer, dented_box, dome, paint_at, painted_views, ring, welded

from viewbench.core.seeds import rng
from viewbench.datasets.corruption import Corruption, corrupt
from viewbench.datasets.sixview import COLOUR
from viewbench.datasets.view_folders import read_checked
from viewbench.geometry.cameras import new_view_rig
from viewbench.geometry.meshes import vertex_colours, write_mesh
from viewbench.geometry.raycast import first_hits
from viewbench.rendering.meshes.painting import paint
from viewbench.trainers.fusion.cascade.cascade import Cascade, reconstruct
from viewbench.trainers.fusion.cascade.settings import CascadeSettings, Phase
from viewbench.trainers.fusion.cascade.starts import first_mesh, integrate, is_concave
from viewbench.trainers.fusion.cascade.texturing import Projector
from viewbench.trainers.harness import Run

PHASES = (
    Phase(resolution=64, steps=50, edges=(0.05, 0.035), rates=(0.3, 0.15)),
    Phase(resolution=128, steps=20, edges=(0.03, 0.025), rates=(0.15, 0.04)),
)
SMALL = CascadeSettings(grid=64, phases=PHASES, texture_size=256)
RUN = Run(show_progress=False)


def fitted(views, settings=SMALL, run=RUN):
    with run.reproducibly():
        (cascade := Cascade(views, settings, run)).fit()
    return cascade


def front_sheet(mesh, camera="orthographic"):
    views = cast_views(mesh, 96, camera=camera)
    mask = views.masks[0] > 0.5
    return integrate(views.normals[0], mask, views.cameras[0]), mask, views.cameras[0]


def test_normals_integrate_to_the_depth_of_a_sphere():
    x, y, z = front_sheet(ball(0.3))[0].T
    inner = np.hypot(x, y) < 0.27
    assert np.std(z[inner] - np.sqrt(0.09 - x[inner] ** 2 - y[inner] ** 2)) < 0.002


@pytest.mark.parametrize("camera", ["orthographic", "perspective"])
def test_a_bowl_is_concave_and_a_dome_or_a_slab_is_not(camera):
    shapes = bowl(), dome(), trimesh.creation.box([0.5] * 3)
    assert [is_concave(*front_sheet(mesh, camera)) for mesh in shapes] == [True, False, False]


def test_the_poisson_start_fits_a_dome_and_gives_way_to_a_sphere_for_a_bowl():
    views = cast_views(dome(), 96)
    assert chamfer(first_mesh("poisson", views, views.cameras, 64), dome()) < 0.01  # half a cell
    start = first_mesh("poisson", cast_views(bowl(), 96), views.cameras, 64)
    assert np.ptp(np.linalg.norm(start.vertices - start.bounds.mean(0), axis=1)) < 1e-6


@pytest.mark.parametrize("start", ["hull", "poisson"])
@pytest.mark.parametrize(
    "shape", [ring(), bowl().difference(trimesh.creation.cylinder(0.08, 2))], ids=["ring", "funnel"]
)
def test_a_hole_is_kept(shape, start):
    mesh = fitted(painted_views(shape, 128), SMALL.model_copy(update={"start": start})).mesh
    assert mesh.is_volume
    assert not mesh.ray.intersects_any([[0.003, 0.002, 2]], [[0, 0, -1]])[0]
    assert mesh.euler_number == 0


@pytest.mark.parametrize(("start", "reached"), [("hull", 0.007), ("sphere", 0.025)])
def test_a_bowl_is_hollowed(start, reached):
    mesh = fitted(painted_views(bowl(), 128), CascadeSettings(start=start)).mesh
    assert chamfer(mesh, bowl()) < reached


@pytest.mark.parametrize("camera", ["orthographic", "perspective"])
def test_normals_recover_a_dent_that_no_outline_shows(camera, device):
    mesh = fitted(painted_views(dented_box(), 128, camera), run=Run(accelerator=device, show_progress=False)).mesh
    assert mesh.is_volume
    assert mesh.ray.intersects_location([[0.003, 0.002, 2]], [[0, 0, -1]])[0][:, 2].max() == pytest.approx(
        0.18, abs=0.015
    )


def test_a_box_keeps_its_flat_walls_and_the_top_that_no_view_sees():
    box = trimesh.creation.box((0.7, 0.3, 0.6))
    assert chamfer(fitted(painted_views(box, 128), CascadeSettings()).mesh, box) < 0.007  # sampling alone gives 0.0037


@pytest.mark.parametrize(("view", "shift"), [(0, (3, 0)), (1, (-3, 0)), (2, (0, 3))])
def test_a_shifted_view_is_found_and_the_object_stays_where_the_others_have_it(view, shift):
    truth = ball(0.2).union(ball(0.15, (0.15, 0.2, 0.1)))
    views, expected = painted_views(truth, 128), np.zeros((6, 2))
    views.pixels[:, view], expected[view] = np.roll(views.pixels[:, view], shift, (2, 1)), shift
    cascade = fitted(corrupt(views, Corruption(shift_pixels=0), rng()))
    np.testing.assert_allclose(128 * cascade.shifts, expected, atol=0.4)
    np.testing.assert_allclose(cascade.mesh.center_mass, truth.center_mass, atol=0.004)


def test_corruption_turns_normals_by_its_angle_and_shifts_one_view():
    views = cast_views(ball(), 128)
    spoilt = corrupt(views, Corruption(), rng())
    [moved] = np.flatnonzero((spoilt.masks != views.masks).any((1, 2)))
    centres = [np.argwhere(each.masks[moved]).mean(0) for each in (views, spoilt)]
    assert sorted(np.abs(centres[0] - centres[1])) == pytest.approx([0, 3])
    cosines = np.delete((spoilt.normals * views.normals).sum(-1), moved, 0)[np.delete(views.masks, moved, 0) > 0]
    assert np.degrees(np.arccos(cosines.clip(-1, 1))).mean() == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize("camera", ["orthographic", "perspective"])
def test_the_saved_texture_has_each_places_colour_from_new_views(camera, device, tmp_path):
    truth = ball(0.25).union(ball(0.13, (0.05, 0, 0.33)))  # which hides some of the large one from the front
    mesh = reconstruct(painted_views(truth, 128, camera), SMALL, Run(accelerator=device, show_progress=False))
    write_mesh(tmp_path / "mesh.glb", mesh)
    saved, cameras = trimesh.load_mesh(tmp_path / "mesh.glb", process=False), new_view_rig(96)
    assert welded(saved).is_volume
    hit, points, normals = first_hits(truth, cameras)
    errors = np.abs(np.array([each[COLOUR] for each in paint(saved, cameras, device)])[hit] - paint_at(points)).max(1)
    assert np.median(errors) < 0.015
    assert np.quantile(errors[np.abs(normals[:, 1]) < 0.7], 0.85) < 0.06


def test_what_no_view_sees_takes_the_colour_round_it():
    box = trimesh.creation.box([0.5] * 3).subdivide().subdivide().subdivide()
    views = cast_views(box, 64, colour=(0.2, 0.6, 0.4))
    projector = Projector(box, views.pixels[COLOUR], views.cameras, np.ones(6), RUN.device)
    assert np.abs(vertex_colours(projector.coloured()) - (0.2, 0.6, 0.4)).max() < 0.02
    assert (
        np.abs(np.array(projector.textured(64).visual.material.baseColorTexture) / 255 - (0.2, 0.6, 0.4)).max() < 0.02
    )


def test_a_chart_that_winds_over_itself_is_parted():
    turns = np.linspace(0, 4.5 * np.pi, 60)
    path = np.column_stack([0.25 * np.cos(turns), 0.25 * np.sin(turns), 0.035 * turns - 0.25])
    coil = trimesh.boolean.union([ball(0.06, centre, 2) for centre in path])
    views = painted_views(coil, 128)
    mesh = Projector(coil, views.pixels[COLOUR], views.cameras, np.ones(6), RUN.device).textured(512)
    hit, points, _ = first_hits(coil, views.cameras)
    errors = np.abs(np.array([each[COLOUR] for each in paint(mesh, views.cameras)])[hit] - paint_at(points)).max(1)
    assert np.quantile(errors, 0.8) < 0.06


def test_the_input_picture_outweighs_the_generated_front_view():
    views, picture = (
        cast_views(ball(), 32, colour=(1, 0, 0)),
        cast_views(ball(), 128, colour=(0, 0, 1)).pixels[COLOUR, 0],
    )
    front, back = (
        each[COLOUR, 16, 16] for each in paint(reconstruct(views, SMALL, RUN, None, picture), views.cameras[::3])
    )
    assert (front[2] > 0.8, back[0] > 0.95) == (True, True)


def test_the_same_views_give_the_same_bytes(tmp_path):
    for name in "ab":
        write_mesh(tmp_path / f"{name}.glb", reconstruct(cast_views(chiral(), 48), SMALL, Run(threads=2)))
    assert (tmp_path / "a.glb").read_bytes() == (tmp_path / "b.glb").read_bytes()


def test_a_sheet_with_two_empty_views_has_a_mesh():
    mesh = fitted(cast_views(trimesh.creation.box((0.6, 0.6, 1e-4)), 64)).mesh
    assert mesh.extents == pytest.approx([0.6, 0.6, 0], abs=0.06)


def test_the_released_models_turtle_is_meshed_as_it_comes(real_data):
    views = read_checked(real_data / "sixview/turtle")
    mesh = welded(reconstruct(views, SMALL, RUN))
    outlines, masks = first_hits(mesh, views.cameras)[0], views.masks > 0.5
    assert mesh.is_volume
    assert (outlines & masks).sum() / (outlines | masks).sum() > 0.92
