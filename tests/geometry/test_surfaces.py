"""Remeshing, rebuilding and unwrapping."""

import numpy as np
import pytest
import trimesh
from helpers import chiral
from shapes import ball, ring

from viewbench.geometry.atlas import pack, unwrap
from viewbench.geometry.remeshing import remesh, twin_edges
from viewbench.geometry.voxels import rebuilt


@pytest.mark.parametrize("seed", range(4))
def test_no_remeshing_of_a_crumpled_mesh_changes_its_topology(seed):
    random, mesh = np.random.default_rng(seed), ring() + ball(0.02, level=1) + chiral()
    rows, faces, twins = mesh.vertices, mesh.faces, twin_edges(mesh.faces)
    for length in random.choice([0.02, 0.05, 0.3], 25):
        rows, faces, twins = remesh(rows + random.normal(0, 0.01, rows.shape), faces, twins, length)
        assert np.array_equal(twin_edges(faces), twins)
        assert len(rows) - len(faces) / 2 == mesh.euler_number


@pytest.mark.parametrize("length", [0.015, 0.06])
def test_edges_reach_their_length_and_vertices_keep_what_they_carry(length):
    mesh = ring()
    rows, faces, twins = np.column_stack([mesh.vertices, mesh.vertices @ (1, 2, 3)]), mesh.faces, twin_edges(mesh.faces)
    for _ in range(6):
        rows, faces, twins = remesh(rows, faces, twins, length)
    after = trimesh.Trimesh(rows[:, :3], faces)
    assert np.median(after.edges_unique_length) == pytest.approx(length, rel=0.25)
    assert after.volume == pytest.approx(mesh.volume, rel=0.2)
    np.testing.assert_allclose(rows[:, 3], rows[:, :3] @ (1, 2, 3), atol=1e-5)


def test_an_open_mesh_has_no_twins():
    with pytest.raises(ValueError, match="not a closed"):
        twin_edges(ball().faces[1:])


def test_rebuilding_joins_what_overlaps_and_drops_what_is_inside_out():
    parts, inverted = [ball(0.2), ball(0.2, (0.2, 0, 0))], ball(0.1, (0, 0.4, 0))
    inverted.invert()
    mesh = rebuilt(trimesh.util.concatenate([*parts, inverted]), 0.01)
    assert (mesh.is_volume, mesh.euler_number) == (True, 2)
    assert mesh.volume == pytest.approx(trimesh.boolean.union(parts).volume, rel=0.02)
    np.testing.assert_allclose(mesh.center_mass, (0.1, 0, 0), atol=1e-3)
    assert rebuilt(inverted, 0.01) is None


@pytest.mark.parametrize("seed", range(5))
def test_any_volume_rebuilds_to_a_manifold(seed):
    random = np.random.default_rng(seed)
    mesh = ball(0.1, level=3)
    mesh.vertices += random.normal(0, 0.03, mesh.vertices.shape)
    assert len(twin_edges(rebuilt(mesh, 0.01, mesh.vertices[::3]).faces))


@pytest.mark.parametrize("count", [1, 40, 3000])
def test_packed_rectangles_lie_apart_in_the_square(count):
    sizes = np.random.default_rng(count).lognormal(size=(count, 2))
    low, scale = pack(sizes, 0.01)
    high = low + scale * sizes
    assert (low.min() > 0, high.max() < 1) == (True, True)
    assert np.array_equal(((low[:, None] < high) & (high[:, None] > low)).all(-1), np.eye(count))


def test_the_atlas_keeps_each_face_the_same_way_round_and_of_fair_size():
    mesh = ring()
    sources, places, faces = unwrap(mesh, 256, np.zeros(len(mesh.faces), int))
    assert np.array_equal(sources[faces], mesh.faces)
    areas = -np.linalg.det(places[faces[:, 1:]] - places[faces[:, :1]]) / 2  # y runs down
    assert (areas / mesh.area_faces).min() > 0.3 * (areas / mesh.area_faces).max()
    assert areas.sum() > 0.25
