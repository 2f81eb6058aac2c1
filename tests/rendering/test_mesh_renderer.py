import math

import numpy as np
import pytest
import torch
import trimesh
from helpers import chiral
from shapes import ball, ring

from viewbench.geometry.cameras import ORTHO_WIDTH, six_view_rig
from viewbench.geometry.raycast import first_hits
from viewbench.geometry.remeshing import twin_edges
from viewbench.rendering.meshes import zbuffer
from viewbench.rendering.meshes.raster import Raster, Rig, face_areas, tensors_of, vertex_normals
from viewbench.rendering.meshes.silhouettes import antialias
from viewbench.rendering.meshes.visibility import visibility

SIZE = 64
PIXEL = ORTHO_WIDTH / SIZE


def tangle():
    return (chiral() + ring()).apply_transform(trimesh.transformations.euler_matrix(0.3, 0.5, 0.1))


@pytest.mark.parametrize("camera", ["orthographic", "perspective"])
def test_each_pixel_sees_the_point_that_its_ray_hits(camera, device):
    mesh, cameras = tangle(), six_view_rig(SIZE, camera)
    vertices, faces = tensors_of(mesh, device)
    raster = Raster.of(Rig.of(cameras, device), vertices, faces)
    hit, points, _ = first_hits(mesh, cameras)
    assert np.array_equal(raster.ids.cpu() >= 0, hit)
    np.testing.assert_allclose(raster.interpolate(vertices).T.cpu(), points, atol=2e-4)


def test_the_torch_z_buffer_is_the_kernels_also_in_pieces_and_off_the_edge(monkeypatch):
    random = torch.Generator().manual_seed(0)
    screen, faces = 40 * torch.rand((3, 2, 60), generator=random) - 8, torch.randint(60, (3, 90), generator=random)
    expected = zbuffer.nearest_faces(screen, faces, 20, 28)
    monkeypatch.setattr(zbuffer, "PAIRS_AT_ONCE", 1000)
    zbuffer.draw_in_torch(screen, faces, *(found := [torch.empty_like(each) for each in expected]))
    torch.testing.assert_close(found, list(expected))


def drawn(mesh, vertices, values):
    """The front view, antialiased."""
    faces, twins = tensors_of(mesh, vertices.device)[1], torch.tensor(twin_edges(mesh.faces), device=vertices.device)
    raster = Raster.of(Rig.of(six_view_rig(SIZE)[:1], vertices.device), vertices, faces)
    pixels, values = antialias(raster, raster.interpolate(values), twins)
    return raster.pictures(values, pixels)[:, 0]


@pytest.mark.parametrize("level", [3, 5])  # with triangles larger than a pixel, and far smaller
def test_a_discs_area_and_its_growth_with_the_radius(level, device):
    radius, mesh = torch.tensor(0.33, device=device, requires_grad=True), ball(1, level=level)
    vertices = radius * tensors_of(mesh, device)[0]
    area = drawn(mesh, vertices, vertices)[3].sum() * PIXEL**2
    assert area.item() == pytest.approx(math.pi * 0.33**2, rel=0.01)
    assert torch.autograd.grad(area, radius)[0].item() == pytest.approx(2 * math.pi * 0.33, rel=0.04)


@pytest.mark.parametrize(("depth", "growth"), [(0.55, 2 * math.pi * 0.12), (-0.55, 0)])
def test_an_outline_over_another_surface_has_gradients_unless_it_is_hidden(depth, growth, device):
    radius, small, large = torch.tensor(0.12, device=device, requires_grad=True), ball(1), ball(0.4)
    own = radius * tensors_of(small, device)[0] + radius.new_tensor([[0.013], [0.02], [depth]])
    vertices = torch.cat([own, tensors_of(large, device)[0]], 1)
    white = (torch.arange(vertices.shape[1], device=device) < own.shape[1]).float()[None]
    area = drawn(small + large, vertices, white)[0].sum() * PIXEL**2
    assert torch.autograd.grad(area, radius)[0].item() == pytest.approx(growth, rel=0.1, abs=1e-3)


def test_gradients_are_those_of_finite_differences():
    mesh = ring().apply_transform(trimesh.transformations.euler_matrix(0.9, 0.5, 0.1))
    start, faces = tensors_of(mesh)
    random = torch.Generator().manual_seed(0)
    way, weights = (torch.randn(shape, generator=random).double() for shape in (start.shape, (4, SIZE, SIZE)))

    def loss(step):
        vertices = start.double() + step * way
        return (
            drawn(mesh, vertices, vertex_normals(face_areas(vertices, faces), faces, len(mesh.vertices))) * weights
        ).sum()

    assert torch.autograd.gradcheck(loss, torch.zeros((), dtype=torch.float64, requires_grad=True), eps=1e-9, rtol=1e-3)


@pytest.mark.parametrize("camera", ["orthographic", "perspective"])
def test_a_point_behind_another_part_is_not_visible(camera, device):
    mesh, rig = ball(0.25) + ball(0.1, (0, 0, 0.43)), Rig.of(six_view_rig(256, camera), device)
    raster = Raster.of(rig, *tensors_of(mesh, device))
    normals = torch.tensor([[0, 0, 1], [0.8, 0, 0.6], [0, 0, -1]], device=device).T
    seen = visibility(rig, raster.nearness, rig.project(0.25 * normals), 0.25 * normals, normals) > 0
    assert seen[[0, 1, 3]].tolist() == [[False, True, False], [True, True, False], [False, False, True]]
