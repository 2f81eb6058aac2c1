"""Wonder3D's normal fusion: fit a signed distance field to six colour and normal views, and take its surface."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import binary_dilation, label
from torch import Tensor
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.datasets.sixview import SixViews
from viewbench.geometry.cameras import ORTHO_WIDTH, Camera
from viewbench.geometry.meshes import coloured, grid_points, grid_surface
from viewbench.models.fields.hashgrid import HashGrid
from viewbench.models.fields.surface import SurfaceField
from viewbench.rendering.volume import interval_weights, sample_shares, sphere_span, stratified, surface_depths
from viewbench.trainers.fusion.settings import NeusSettings
from viewbench.trainers.fusion.trust import drop_outliers, geometry_weights, usable_views
from viewbench.trainers.harness import Run

BOUND = ORTHO_WIDTH / 2  # world units per unit of the field
FREE_POINTS = 512


def without_outliers(errors: Tensor, weights: Tensor, share: float) -> Tensor:
    """The weighted mean of the smallest `share` of the errors that have a weight."""
    weights = drop_outliers(errors, weights, share)
    return (errors * weights).sum() / weights.sum().clamp(min=1e-8)


def views_against(masks: Array, cameras: list[Camera], size: int) -> Array:
    """For each point of the grid, the number of views in which it falls on the background."""
    points, count = grid_points(size, BOUND), np.zeros((size,) * 3, np.uint8)
    for mask, camera in zip(masks, cameras, strict=True):
        for plane, votes in zip(points, count, strict=True):
            pixels = camera.project(plane)[0].astype(int).clip(0, len(mask) - 1)
            votes += ~mask[pixels[..., 1], pixels[..., 0]]
    return count


class NeusFusion:
    def __init__(self, views: SixViews, settings: NeusSettings, run: Run) -> None:
        self.settings, self.run = settings, run
        # A generated mask fades out over a blurred edge. Fitting that fade would fill the space around it with fog.
        masks = np.clip(0.5 + 2 * (views.masks - 0.5), 0, 1)
        seen = usable_views(views, run.label)
        origins, directions = map(np.stack, zip(*(camera.rays() for camera in views.cameras), strict=True))
        view_weights = np.broadcast_to((seen * settings.view_weights)[:, None, None], masks.shape)
        columns = (origins / BOUND, directions, views.normals, views.colours, masks, view_weights)
        self.pixels = [torch.tensor(column, dtype=torch.float32, device=run.device).flatten(0, 2) for column in columns]
        # Most of a picture is background, so three rays in four go on or near the object.
        near = binary_dilation(masks > 0.5, np.ones((1, 3, 3), bool), iterations=max(1, views.size // 32))
        self.outlines = near | ~seen[:, None, None], views.cameras
        self.near = torch.tensor(np.flatnonzero(near))

        grid = HashGrid(settings.levels, settings.coarsest, settings.finest, settings.table_bits)
        self.field = SurfaceField(grid, settings.width).to(run.device)
        self.optimizer = torch.optim.Adam(self.field.parameters(), betas=(0.9, 0.99), eps=1e-15, fused=True)

    @torch.no_grad()
    def _sample_points(self, origins: Tensor, directions: Tensor, generator: torch.Generator) -> Tensor:
        (enter, leave), count = sphere_span(origins, directions), self.settings.coarse_samples
        coarse = torch.lerp(enter[:, None], leave[:, None], stratified(origins, count, generator))
        distances = self.field(origins[:, None] + coarse[..., None] * directions[:, None])[0]
        quantiles = stratified(origins, self.settings.samples - 2, generator)
        depths = surface_depths(enter, coarse, distances, count, quantiles)
        return origins[:, None] + depths[..., None] * directions[:, None]

    def losses(self, generator: torch.Generator) -> dict[str, Tensor]:
        settings, field, device = self.settings, self.field, self.run.device
        anywhere = torch.randint(len(self.pixels[0]), (settings.rays // 4,), generator=generator)
        near = self.near[torch.randint(len(self.near), (settings.rays - len(anywhere),), generator=generator)]
        rays = torch.cat([anywhere, near]).to(device)
        origins, directions, normals, colours, masks, view_weights = (column[rays] for column in self.pixels)

        distances, gradients, features = field.probe(self._sample_points(origins, directions, generator))
        weights = interval_weights(distances, field.log_sharpness.exp())
        opacity = weights.sum(1)
        shares = sample_shares(weights)
        rendered_normals = F.normalize((shares * gradients).sum(1), dim=-1, eps=1e-4)
        rendered_colours = field.colour((shares * features).sum(1), rendered_normals.detach())

        free = (2 * torch.rand((FREE_POINTS, 3), generator=generator) - 1).to(device)
        jitter = 0.01 * torch.randn((FREE_POINTS, 3), generator=generator).to(device)
        free_distances, free_gradients, _ = field.probe(torch.stack([free, free + jitter]))

        solid = masks > 0.5
        trust = geometry_weights((normals * directions).sum(-1), settings.max_cosine) * view_weights * solid
        mask_errors = F.binary_cross_entropy(0.001 + 0.998 * opacity.clamp(0, 1), masks, reduction="none")
        return {
            "colour": without_outliers(
                (rendered_colours - colours).square().sum(1), solid.float(), settings.keep.colour
            ),
            "normal": without_outliers(1 - (rendered_normals * normals).sum(1), trust, settings.keep.normal),
            "mask": without_outliers(mask_errors, view_weights, settings.keep.mask),
            "eikonal": (torch.cat([gradients.flatten(0, 1), free_gradients[0]]).norm(dim=-1) - 1).square().mean(),
            "sparsity": (-100 * free_distances[0].abs()).clamp(min=-30).exp().mean(),
            "smoothness": (free_gradients[0] - free_gradients[1]).abs().mean(),
        }

    def step(self, index: int) -> dict[str, Tensor]:
        settings, done = self.settings, index / self.settings.steps
        self.field.grid.active = min(settings.levels, 2 + int(2 * done * settings.levels))
        self.optimizer.param_groups[0]["lr"] = settings.learning_rate * min(1, (index + 1) / 10) * 0.1**done
        losses = self.losses(self.run.generator("rays", index))
        loss = torch.stack([getattr(settings.weights, name) * value for name, value in losses.items()]).sum()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss, **losses}

    @torch.no_grad()
    def mesh(self) -> Trimesh:
        points = torch.from_numpy(grid_points(self.settings.grid, 1)).to(self.run.device)
        # No ray has looked outside the unit sphere.
        field = torch.stack([torch.maximum(self.field(plane)[0], plane.norm(dim=-1) - 1) for plane in points])
        # Outlier dropping can overlook a stray piece, most of which lies outside the outlines of several views.
        values, outside = field.cpu().numpy(), views_against(*self.outlines, self.settings.grid) >= 2
        pieces = label(values < 0)[0]
        stray = np.bincount(pieces.ravel(), outside.ravel() - 0.5) > 0
        surface = grid_surface(np.where(stray[pieces], np.abs(values), values), BOUND)
        _, gradients, features = self.field.probe(points.new_tensor(surface.vertices / BOUND))
        colours = self.field.colour(features, F.normalize(gradients, dim=-1))
        return coloured(surface.vertices, surface.faces, colours.cpu().numpy())


def fuse(views: SixViews, settings: NeusSettings, run: Run) -> Trimesh:
    """A closed mesh with vertex colours, in the front camera's frame."""
    with run.reproducibly():
        fusion = NeusFusion(views, settings, run)
        run.optimise(fusion.step, settings.steps, dict)
        return fusion.mesh()
