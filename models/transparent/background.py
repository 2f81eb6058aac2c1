"""All that lies outside the unit sphere, as a radiance field."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from viewbench.models.fields.backbones import Hashed, Waves
from viewbench.models.fields.hashgrid import HashGrid
from viewbench.models.transparent.layers import Deep, head, radiance
from viewbench.models.transparent.settings import Networks
from viewbench.rendering.refraction import dot
from viewbench.rendering.volume import stratified


class Background(nn.Module):
    """A point at radius r is stored at radius 1 - 1 / 2r, so that all of space fits the unit ball."""

    def __init__(self, networks: Networks) -> None:
        super().__init__()
        self.networks = networks
        self.view = Waves.positional(3, networks.view_octaves) if networks.view_octaves else None
        viewing = self.view.width if self.view else 0
        self.density: nn.Module
        self.texture: nn.Module | None = None
        if networks.encoding == "mlp":
            self.density = Deep(10, networks.width, 1 + networks.width, nn.ReLU())
            self.paint = head(networks.width + viewing, 3, networks, -1.5)
        else:
            coarse = Hashed(HashGrid(3, 8, max(8, networks.background_finest // 8), 15))
            self.density = nn.Sequential(coarse, nn.Linear(coarse.width, 16), nn.ReLU(), nn.Linear(16, 1))
            bits = min(20, 2 * networks.background_finest.bit_length() - 2)
            self.texture = Hashed(HashGrid(7, 8, networks.background_finest, bits))
            self.paint = head(self.texture.width + viewing, 3, networks, -1.5)

    def forward(self, origins: Tensor, directions: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """The linear colour of what lies beyond the sphere, or beyond where a ray passes nearest to it."""
        nearest = origins - dot(origins, directions) * directions
        miss, count = dot(nearest, nearest)[:, None], self.networks.background_samples

        def at(shares: Tensor) -> Tensor:
            """From 0 at infinity to 1 at the start."""
            inverse = shares * miss.clamp(min=1).rsqrt()
            along = (1 - miss * inverse**2).clamp(min=1e-6).sqrt()
            return (nearest[:, None] * inverse + directions[:, None] * along) * (1 - inverse / 2)

        shares = 1 - stratified(origins, count, generator)[..., None]
        places = at(shares)
        raw = self.density(places if self.networks.shade_samples else places.detach())
        passed = (-F.softplus(raw[:, :-1, :1]) * (3 / count)).cumsum(1).exp()
        weights = F.pad(passed, (0, 0, 1, 0), value=1) - F.pad(passed, (0, 0, 0, 1))  # the last sample is opaque
        features = raw[..., 1:]
        if not self.networks.shade_samples:
            places, features = at((weights * shares).sum(1, keepdim=True)), (weights * features).sum(1, keepdim=True)
            weights = torch.ones_like(weights[:, :1])
        parts = [features if self.texture is None else self.texture(places)]
        parts += [self.view(directions)[:, None].expand(-1, weights.shape[1], -1)] if self.view else []
        return (weights * radiance(self.paint(torch.cat(parts, -1)))).sum(1)
