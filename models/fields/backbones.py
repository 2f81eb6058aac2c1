"""How a field first sees a point. Each takes ... x dimensions in [-1, 1], and gives ... x `width` features."""

import math
from functools import reduce
from itertools import combinations, product

import torch
from torch import Tensor, nn

from viewbench.models.fields.hashgrid import HashGrid
from viewbench.models.fields.settings import FieldSettings

COARSEST = 4  # points a side, of a hash grid's first level


class Encoding(nn.Module):
    """The coordinates themselves."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, points: Tensor) -> Tensor:
        return points


class Waves(Encoding):
    """The coordinates, with the sine and cosine of each column of `frequencies`."""

    frequencies: Tensor

    def __init__(self, frequencies: Tensor) -> None:
        super().__init__(len(frequencies) + 2 * frequencies.shape[1])
        self.register_buffer("frequencies", frequencies)

    @classmethod
    def positional(cls, dimensions: int, octaves: int) -> Waves:
        return cls(torch.cat([math.pi / 2 * 2**octave * torch.eye(dimensions) for octave in range(octaves)], 1))

    def forward(self, points: Tensor) -> Tensor:
        angles = points @ self.frequencies
        return torch.cat([points, angles.sin(), angles.cos()], -1)


class Grids(Encoding):
    """Dense grids of features, each over some of the axes, interpolated linearly. Three planes are a triplane."""

    def __init__(self, axes: list[tuple[int, ...]], size: int, features: int) -> None:
        super().__init__(len(axes) * features)
        self.axes, self.size = [list(each) for each in axes], size
        self.table = nn.Parameter(torch.empty(len(axes), size ** len(axes[0]), features).uniform_(-0.01, 0.01))

    def forward(self, points: Tensor) -> Tensor:
        places = (points.clamp(-1, 1) + 1) * ((self.size - 1) / 2)
        cells = places.detach().floor().clamp(max=self.size - 2)
        shares, found = (1 - (places - cells), places - cells), []
        for axes, table in zip(self.axes, self.table, strict=True):
            corners = list(product((0, 1), repeat=len(axes)))
            strides = self.size ** torch.arange(len(axes), device=points.device)
            rows = (cells[..., axes].long() * strides).sum(-1, keepdim=True) + (
                strides.new_tensor(corners) * strides
            ).sum(1)
            factors = [[shares[side][..., axis] for side, axis in zip(each, axes, strict=True)] for each in corners]
            weights = torch.stack([reduce(torch.mul, each) for each in factors], -1)
            values = table.gather(0, rows.reshape(-1, 1).expand(-1, table.shape[1])).view(*rows.shape, -1)
            found.append((weights[..., None] * values).sum(-2))
        return torch.cat(found, -1)


class Hashed(Encoding):
    def __init__(self, grid: HashGrid) -> None:
        super().__init__(grid.width)
        self.grid = grid

    def forward(self, points: Tensor) -> Tensor:
        features: Tensor = self.grid((points.flatten(0, -2) + 1) / 2)
        return features.view(*points.shape[:-1], -1)


def make_encoding(settings: FieldSettings, dimensions: int) -> Encoding:
    match settings.backbone:
        case "relu" | "siren":
            return Encoding(dimensions)
        case "positional":
            return Waves.positional(dimensions, settings.octaves)
        case "fourier":
            return Waves(math.pi * settings.fourier_scale * torch.randn(dimensions, 4 * settings.octaves * dimensions))
        case "dense":
            return Grids([tuple(range(dimensions))], settings.grid, settings.features)
        case "triplane":
            return Grids(list(combinations(range(3), 2)), settings.grid, settings.features)
        case "hash":
            return Hashed(HashGrid(settings.levels, min(COARSEST, settings.grid), settings.grid, settings.table_bits))
