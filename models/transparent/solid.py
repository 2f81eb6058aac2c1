"""A signed distance field with a shader, volume-rendered along stretches of rays. Both stages have one."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from viewbench.geometry.meshes import grid_points
from viewbench.models.fields.hashgrid import HashGrid
from viewbench.models.fields.surface import FEATURES, DistanceField
from viewbench.models.transparent.layers import DeepDistanceField
from viewbench.models.transparent.settings import Networks, Shading
from viewbench.models.transparent.shader import Shader
from viewbench.rendering.volume import interval_weights, sample_shares, stratified, surface_depths

LEVELS, COARSEST, CACHE = 6, 6, 48
FAINT = 5  # a ray that stays so many widths of the surface's blur away from it is skipped


@dataclass(frozen=True)
class Seen:
    colour: Tensor  # times the opacity
    opacity: Tensor
    # At each place that was shaded:
    points: Tensor
    gradients: Tensor


class Solid(nn.Module):
    cache: Tensor

    def __init__(self, networks: Networks, shading: Shading, radius: float, clearness: float = 0.0) -> None:
        super().__init__()
        self.networks, features = networks, networks.width if networks.encoding == "mlp" else FEATURES
        self.field: DistanceField | DeepDistanceField
        if networks.encoding == "mlp":
            self.field = DeepDistanceField(networks.width, radius, features)
        else:
            bits = min(19, 2 * networks.finest.bit_length() + 1)
            self.field = DistanceField(HashGrid(LEVELS, COARSEST, networks.finest, bits), networks.width, radius)
        self.shader = Shader(features, shading, networks, clearness)
        self.register_buffer("cache", torch.zeros((CACHE,) * 3))

    @torch.no_grad()
    def distances(self, size: int) -> Tensor:
        """On `grid_points` of the unit cube."""
        points = torch.from_numpy(grid_points(size, 1)).to(self.cache.device)
        return torch.stack([self.field(plane)[0] for plane in points])

    def refresh(self) -> None:
        """Bring the coarse copy of the field up to date, in which rays look for the surface."""
        if self.networks.skip:
            self.cache = self.distances(CACHE)

    @torch.no_grad()
    def _depths(
        self, origins: Tensor, directions: Tensor, lengths: Tensor, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor]:
        """The rays that matter, and where to sample those."""
        networks, sharpness = self.networks, float(self.field.log_sharpness.exp())
        coarse = lengths * stratified(origins, networks.coarse_samples, generator)
        points, wanted = origins[:, None] + coarse[..., None] * directions[:, None], lengths[:, 0] > 0
        if networks.skip:
            places = points.flip(-1)[None, None]
            distances = F.grid_sample(self.cache[None, None], places, "bilinear", "border", True)[0, 0, 0]
            wanted &= distances.amin(1) < FAINT / sharpness + 2 / CACHE
        else:
            distances = self.field(points)[0]
        rays = wanted.nonzero()[:, 0]
        quantiles, start = stratified(rays, networks.samples - 2, generator), lengths.new_zeros(len(rays))
        return rays, surface_depths(
            start, coarse[rays], distances[rays], min(sharpness, networks.coarse_samples), quantiles
        )

    def forward(
        self, origins: Tensor, directions: Tensor, lengths: Tensor, generator: torch.Generator | None = None
    ) -> Seen:
        rays, depths = self._depths(origins, directions, lengths, generator)
        colour, opacity = torch.zeros_like(origins), torch.zeros_like(lengths)
        if not len(rays):
            return Seen(colour, opacity, colour[:0], colour[:0])
        directions = directions[rays, None]
        points = origins[rays, None] + depths[..., None] * directions
        if self.networks.shade_samples:
            distances, gradients, features = self.field.probe(points)
        else:
            distances = self.field(points)[0]
        weights = interval_weights(distances, self.field.log_sharpness.exp())
        shares, stopped = sample_shares(weights), weights.sum(1, keepdim=True)
        if not self.networks.shade_samples:  # once, where the ray is expected to stop
            shares = (shares + 1e-6) / (shares + 1e-6).sum(1, keepdim=True)
            points, shares = (shares * points).sum(1, keepdim=True), torch.ones_like(shares[:, :1])
            _, gradients, features = self.field.probe(points)
        colours = self.shader(features, points, F.normalize(gradients, dim=-1, eps=1e-4), directions.expand_as(points))
        return Seen(
            colour.index_put((rays,), stopped * (shares * colours).sum(1)),
            opacity.index_put((rays,), stopped),
            points.flatten(0, 1).detach(),
            gradients.flatten(0, 1),
        )
