"""Fit a mesh to the normal maps and masks through the differentiable renderer, remeshing as it goes."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.geometry.remeshing import without_crumbs
from viewbench.geometry.voxels import rebuilt
from viewbench.rendering.meshes.raster import Raster, face_areas, take, tensors_of, unit, vertex_normals
from viewbench.rendering.meshes.silhouettes import antialias
from viewbench.rendering.meshes.visibility import visibility
from viewbench.trainers.fusion.cascade.settings import CascadeSettings, Phase
from viewbench.trainers.fusion.cascade.surface import Surface
from viewbench.trainers.fusion.cascade.targets import Targets
from viewbench.trainers.fusion.trust import drop_outliers
from viewbench.trainers.harness import Run

REMESH_EVERY = 5  # steps
SHIFT_RATE = 0.6  # a view's step is a vertex's, times this and the rate, so the views settle first


class Fit:
    """One phase. Each loss is an integral over the pictures or the surface, so their balance holds at any size."""

    def __init__(self, mesh: Trimesh, shifts: Array, targets: Targets, phase: Phase, settings: CascadeSettings) -> None:
        self.targets, self.phase, self.settings = targets, phase, settings
        self.surface = Surface(mesh, phase.edges[0], targets.pictures.device)
        self.offsets = targets.pictures.new_tensor(shifts.T * targets.size).requires_grad_()  # in pixels
        self.mover = torch.optim.Adam([self.offsets], betas=(0.8, 0.9), eps=1e-12)
        self.blend: tuple[Tensor, Tensor] | None = None

    def _raster(self, vertices: Tensor, faces: Tensor) -> Raster:
        rig = self.targets.rig
        screen = rig.project(vertices) + F.pad(self.offsets, (0, 0, 0, 1))[..., None]
        return Raster(screen, faces, rig.height, rig.width, not rig.orthographic)

    @torch.no_grad()
    def _blend_views(self, raster: Raster, normals: Tensor) -> tuple[Tensor, Tensor]:
        """For each vertex, the weighted mean of the normals that the views show there, and how far to believe it."""
        rig = self.targets.rig
        shown = rig.look_up(self.targets.pictures[:4], raster.screen)
        seen = visibility(rig, raster.nearness, raster.screen, self.surface.vertices, normals) > 0
        weights = shown[3] * seen
        return unit((shown[:3] * weights).sum(1)), weights.sum(0).clamp(max=1)

    def losses(self, vertices: Tensor, length: float) -> dict[str, Tensor]:
        surface, area = self.surface, self.targets.pixel**2
        raster = self._raster(vertices, surface.faces)
        areas = face_areas(vertices, surface.faces)
        normals = vertex_normals(areas, surface.faces, vertices.shape[1])
        # Smooth normals would bend the walls beside a sharp edge, so a pixel has its face's. They still lend it their
        # gradient to where the mesh lies across the picture, which is what ties the views together.
        smooth = raster.interpolate(normals.detach())
        pixels, drawn = antialias(
            raster, take(unit(areas), raster.seen_faces) + (smooth - smooth.detach()), surface.twins
        )
        shown, trust, mask, view_weights = take(self.targets.pictures.flatten(1), pixels).split([3, 1, 1, 1])
        drawn_normals, coverage = drawn.split(3)
        misses = drawn_normals - shown * coverage
        errors = (misses * misses).sum(0)
        blended, belief = self.blend = self.blend or self._blend_views(raster, normals)
        # An outline pushes a lid that no view sees inwards, and nothing else would push it back.
        lids = (belief == 0) * normals[1].detach() ** 4
        return {
            "normal": area * errors @ drop_outliers(errors, trust[0], self.settings.keep),
            "mask": area * ((coverage - mask).square() * view_weights).sum(),
            "geometry": length**2 * (normals - blended).square().sum(0) @ belief,
            "laplacian": (vertices - surface.neighbours_mean(vertices)).square().sum(),
            "expansion": -(length**2) * (vertices * normals.detach()).sum(0) @ lids,
        }

    def step(self, index: int) -> dict[str, Tensor]:
        done = index / self.phase.steps
        length, rate = (first * (last / first) ** done for first, last in (self.phase.edges, self.phase.rates))
        if index % REMESH_EVERY == REMESH_EVERY - 1:
            self.surface.remesh(length)
            self.blend = None
        vertices = self.surface.vertices.clone().requires_grad_()
        losses = self.losses(vertices, length)
        loss = torch.stack([getattr(self.settings.weights, name) * value for name, value in losses.items()]).sum()
        gradient, self.offsets.grad = torch.autograd.grad(loss, [vertices, self.offsets])
        self.surface.descend(gradient, rate * length)
        if self.settings.align_views:
            self.mover.param_groups[0]["lr"] = SHIFT_RATE * rate**2 * length / self.targets.pixel
            self.mover.step()
        return {"loss": loss, **losses}

    def run(self, run: Run) -> tuple[Trimesh, Array]:
        """The mesh, and the views' shifts."""
        run.optimise(self.step, self.phase.steps, dict)
        self.surface.polish()
        return without_crumbs(self.surface.mesh()), self.offsets.detach().T.cpu().numpy() / self.targets.size

    @torch.no_grad()
    def untangled(self, cell: float) -> Trimesh:
        """The mesh, rebuilt from its volume. Thin parts go, but not those that alone cover some of a mask."""
        mesh, vertices = self.surface.mesh(), self.surface.vertices
        before, solid = self._raster(vertices, self.surface.faces), rebuilt(mesh, cell)
        lost = self.targets.pictures[4] > 0.5
        if solid is not None:
            covered = self._raster(*tensors_of(solid, vertices.device)).ids >= 0
            lost &= F.max_pool2d(covered.float(), 3, 1, 1) == 0
        kept = before.interpolate(vertices)[:, lost.flatten()[before.pixels]]
        if kept.numel():
            solid = rebuilt(mesh, cell, np.asarray(kept.T.cpu()))
        return mesh if solid is None else solid
