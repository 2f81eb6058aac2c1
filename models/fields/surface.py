"""Surfaces as neural signed distance fields."""

import torch
from torch import Tensor, nn

from viewbench.models.fields.hashgrid import HashGrid

FEATURES = 13
TETRAHEDRON = torch.tensor([[1.0, -1, -1], [-1, -1, 1], [-1, 1, -1], [1, 1, 1]])


class DistanceField(nn.Module):
    """Defined on [-1, 1]^3, negative inside. It starts as a sphere, to which the network adds."""

    def __init__(self, grid: HashGrid, width: int, radius: float = 0.5) -> None:
        super().__init__()
        self.grid, self.radius = grid, radius
        self.hidden = nn.Sequential(nn.Linear(3 + grid.width, width), nn.ReLU(inplace=True))
        self.head = nn.Linear(width, 1 + FEATURES)
        self.log_sharpness = nn.Parameter(torch.tensor(3.0))
        with torch.no_grad():
            self.head.weight[0], self.head.bias[0] = 0, 0

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The distance, and features for the colour, of ... x 3 points."""
        flat = points.reshape(-1, 3)
        output = self.head(self.hidden(torch.cat([flat, self.grid((flat + 1) / 2)], 1))).reshape(*points.shape[:-1], -1)
        return output[..., 0] + points.norm(dim=-1) - self.radius, output[..., 1:]

    def probe(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The distance, its gradient and the features, from four points around each.

        Finite differences over half a cell of the finest level in use tie neighbouring cells together.
        """
        step, corners = 1 / self.grid.sizes[self.grid.active - 1], TETRAHEDRON.to(points.device)
        distances, features = self(points[None] + step / 2 * corners.view(4, *[1] * (points.ndim - 1), 3))
        return distances.mean(0), distances.movedim(0, -1) @ corners / (2 * step), features.mean(0)


class SurfaceField(DistanceField):
    def __init__(self, grid: HashGrid, width: int, radius: float = 0.5) -> None:
        super().__init__(grid, width, radius)
        self.paint = nn.Sequential(
            nn.Linear(FEATURES + 3, width), nn.ReLU(inplace=True), nn.Linear(width, 3), nn.Sigmoid()
        )

    def colour(self, features: Tensor, normals: Tensor) -> Tensor:
        """The views are evenly lit, so the colour does not depend on where it is seen from."""
        colours: Tensor = self.paint(torch.cat([features, normals], -1))
        return colours
