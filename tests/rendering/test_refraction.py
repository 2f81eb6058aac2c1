"""Interfaces, walls and curvature, against closed forms."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import trimesh

from viewbench.geometry.curvature import shape_operators
from viewbench.rendering.refraction import Glass, Patch, Ray
from viewbench.rendering.shell import Shell

UP = torch.tensor([[0.0, 0, 1]], dtype=torch.float64)


def number(value):
    return torch.tensor([[value]], dtype=torch.float64)


def glass(*values):
    return Glass(*map(number, values))


def downwards(degrees, azimuth=0.0):
    """Rays that reach the origin from above."""
    angles = torch.tensor(np.radians(np.atleast_1d(degrees)))
    ways = torch.stack([angles.sin() * np.cos(azimuth), angles.sin() * np.sin(azimuth), -angles.cos()], -1)
    return Ray(0 * ways, ways, torch.ones(len(ways), 1, dtype=torch.bool))


def patch(along_x, along_y):
    return Patch(0 * UP, UP, torch.diag(torch.tensor([along_x, along_y, 0], dtype=torch.float64))[None])


def test_snells_law_and_the_critical_angle():
    degrees = np.arange(0.0, 90, 5)
    inside = downwards(degrees).refracted(UP, number(1 / 1.5))
    np.testing.assert_allclose(1.5 * inside.direction[:, 0], np.sin(np.radians(degrees)), atol=1e-12)
    assert inside.sound.all()
    critical = np.degrees(np.arcsin(1 / 1.5))
    assert downwards([critical - 0.1, critical + 0.1]).refracted(UP, number(1.5)).sound.tolist() == [[True], [False]]


@pytest.mark.parametrize("wall", [(), (1.7, 0.1)])
def test_a_slab_shifts_a_ray_and_keeps_its_direction(wall):
    shell, ray = Shell(trimesh.creation.box((8, 8, 1)).subdivide_to_size(0.5).process()), downwards([0, 20, 40, 60])
    origins = (UP / 2 + torch.tensor([-0.31, 0.13, 0]) - ray.direction).float()
    way = shell.trace(origins, ray.direction.float(), lambda _: Glass(*torch.tensor([[1.5, *wall]]).split(1, 1)))
    layers = [(0.8, 1.5), (0.2, 1.7)] if wall else [(1, 1.5)]
    shift = sum(depth * (ray.direction[:, 0] / index).asin().tan() for depth, index in layers)
    np.testing.assert_allclose(way.outside.direction, ray.direction, atol=1e-5)
    np.testing.assert_allclose(way.outside.origin[:, 0], shift - 0.31, atol=1e-4)
    assert way.outside.sound.all()


@pytest.mark.parametrize(("filling", "thickness"), [(1.5, 0), (1.0, 0.05), (1.33, 0.05), (1.33, 0.4), (1.9, 0.4)])
def test_concentric_spheres_turn_a_ray_as_its_constant_moment_says(filling, thickness):
    """Index x distance from the centre is the same for each stretch of the ray."""
    heights = np.linspace(0.05, 0.55, 9)
    origins = torch.tensor(np.column_stack([heights, 0 * heights, 0 * heights + 3])).float()
    own = Glass(*torch.tensor([[filling, 1.5, thickness]]).split(1, 1))
    way = Shell(trimesh.creation.icosphere(5)).trace(origins, -UP.float().expand(9, 3), lambda _: own)
    turns = np.arcsin(heights) - np.arcsin(heights / 1.5)
    turns += np.arcsin(heights / 1.5 / (1 - thickness)) - np.arcsin(heights / filling / (1 - thickness))
    np.testing.assert_allclose(way.outside.direction[:, 0], -np.sin(2 * turns), atol=4e-3)
    np.testing.assert_allclose(
        way.length[:, 0], 2 * np.sqrt((1 - thickness) ** 2 - (heights / filling) ** 2), atol=3e-3
    )
    assert way.outside.sound.all()


@pytest.mark.parametrize("curvatures", [(2, 2), (-2, -2), (2, 0), (0, -2)], ids=["bump", "dent", "cylinder", "groove"])
@pytest.mark.parametrize("thickness", [0.01, 0.15])
def test_a_wall_is_crossed_exactly(curvatures, thickness):
    ray, sign = downwards([0, 15, 30, 45], azimuth=0.7), np.sign(sum(curvatures))
    inside = glass(1.3, 1.5, thickness).enter(ray, patch(*curvatures))
    from_axis = (inside.origin + sign * UP / 2) * torch.tensor([*map(bool, curvatures), True])
    np.testing.assert_allclose(from_axis.norm(dim=1), 0.5 - sign * thickness, atol=1e-6)
    in_wall, normal = F.normalize(inside.origin), F.normalize(from_axis)
    np.testing.assert_allclose(1.5 * in_wall[:, :2], ray.direction[:, :2], atol=1e-9)
    np.testing.assert_allclose(1.5 * in_wall.cross(normal, 1), 1.3 * inside.direction.cross(normal, 1), atol=1e-5)
    back = glass(1.3, 1.5, thickness).leave(Ray(inside.origin, -inside.direction, inside.sound), patch(*curvatures))[1]
    np.testing.assert_allclose(back.direction, -ray.direction, atol=1e-5)
    assert back.sound.all()


def test_the_way_through_a_wall_has_its_worked_value():
    inside = glass(1.0, 1.0, 0.01).enter(downwards(np.degrees(np.arccos(0.8))), patch(2, 2))
    assert inside.origin.norm().item() == pytest.approx(0.0125726, abs=1e-7)


def test_a_thick_wall_tends_to_a_thin_one_whatever_its_index():
    ray, saddle = downwards([10, 35, 60], azimuth=0.4), patch(3, -1)
    thin = glass(1.33).enter(ray, saddle).direction
    gaps = [(glass(1.33, 1.9, h).enter(ray, saddle).direction - thin).abs().max().item() for h in (1e-2, 1e-3, 1e-4)]
    assert gaps == pytest.approx([gaps[0], gaps[0] / 10, gaps[0] / 100], rel=0.05)
    assert 0 < gaps[0] < 0.02


def test_a_ray_that_misses_the_filling_is_unsound():
    assert glass(1.5, 1.5, 0.3).enter(downwards([10, 80]), patch(2, 2)).sound.tolist() == [[True], [False]]
    assert not glass(1.5, 1.5, 0.6).enter(downwards(0), patch(2, 2)).sound


def test_the_principal_curvatures_of_a_torus():
    """It bulges outside, is a saddle inside, and on top bends one way alone, as a cylinder does."""
    mesh = trimesh.creation.torus(1, 0.4, 96, 64)
    radii = np.linalg.norm(mesh.vertices[:, :2], axis=1)
    expected = np.sort(np.column_stack([0 * radii, 0 * radii + 2.5, (radii - 1) / 0.4 / radii]))
    np.testing.assert_allclose(np.linalg.eigvalsh(shape_operators(mesh)), expected, atol=0.04)


def test_a_traced_ray_has_the_gradient_of_finite_differences():
    shell, origins = Shell(trimesh.creation.icosphere(4)), torch.tensor([[0.3, 0.2, 3], [-0.5, 0.1, 3]])

    def turn(values):
        way = shell.trace(origins, -UP.float().expand(2, 3), lambda _: Glass(*values[None].split(1, 1)))
        return way.outside.direction[0, 0] - way.outside.direction[1, 0]

    values = torch.tensor([1.3, 1.6, 0.1], requires_grad=True)
    differences = [(turn(values + step) - turn(values - step)).item() / 4e-3 for step in 2e-3 * torch.eye(3)]
    np.testing.assert_allclose(torch.autograd.grad(turn(values), values)[0], differences, rtol=0.05)
