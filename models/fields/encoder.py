"""From any set of observed points and values to a code, in one pass."""

import torch
from torch import Tensor, nn

from viewbench.models.fields.backbones import Waves
from viewbench.models.fields.injections import cell_weights
from viewbench.models.fields.settings import FieldSettings

OCTAVES = 3


class SetEncoder(nn.Module):
    """A PointNet that pools into a grid of cells. Global and local codes share all but its last layer."""

    def __init__(self, settings: FieldSettings, dimensions: int, channels: int) -> None:
        super().__init__()
        self.settings, self.shape, width = settings, settings.code_shape(dimensions), settings.width
        self.waves, cells = Waves.positional(dimensions, OCTAVES), settings.cells**dimensions
        self.each = nn.Sequential(
            nn.Linear(self.waves.width + channels, width), nn.ReLU(), nn.Linear(width, width // 2 + 1)
        )
        self.within = nn.Sequential(
            nn.Linear(width // 2 + 2, width), nn.ReLU(), nn.Linear(width, kept := max(1, 512 // cells))
        )
        self.across = nn.Sequential(
            nn.Linear(cells * kept, 4 * width), nn.ReLU(), nn.Linear(4 * width, settings.code_size)
        )
        self.direct = (
            nn.Linear(kept, self.shape[1])
            if settings.extent == "local"
            else nn.Linear(cells * kept, settings.code_size)
        )

    def forward(self, points: Tensor, values: Tensor) -> Tensor:
        """Item x part x channel. Neither the points' order nor their number counts."""
        shares = cell_weights(points, self.settings.cells)
        features = self.each(torch.cat([self.waves(points), 2 * values], -1))
        density = shares.mean(1)[..., None] * shares.shape[2]
        means = shares.mT @ features * (shares.shape[2] / shares.shape[1]) / (density + 0.1)
        cells = self.within(torch.cat([means, density / (density + 1)], -1))
        direct = self.direct(cells if self.settings.extent == "local" else cells.flatten(1))
        codes: Tensor = direct.view(-1, *self.shape) + self.across(cells.flatten(1)).view(-1, *self.shape)
        return codes
