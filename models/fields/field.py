"""A neural field: any backbone, with any injection of a code of either extent, or with none."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from viewbench.models.fields.backbones import Hashed, make_encoding
from viewbench.models.fields.injections import Code, cell_weights, make_injection
from viewbench.models.fields.settings import FieldSettings

Placed = tuple[Tensor, Tensor | None]


class Field(nn.Module):
    """From item x point x `dimensions` in [-1, 1], and item x part x channel codes, to item x point x `channels`."""

    def __init__(self, settings: FieldSettings, dimensions: int, channels: int) -> None:
        super().__init__()
        settings.check(dimensions)
        self.settings, self.dimensions, self.channels = settings, dimensions, channels
        self.encoding = make_encoding(settings, dimensions)
        layers = [
            nn.Linear(*pair) for pair in pairwise([self.encoding.width, *[settings.width] * settings.depth, channels])
        ]
        for index, layer in enumerate(layers):
            bound = (6 / layer.in_features) ** 0.5
            if settings.backbone == "siren":
                bound = bound / settings.omega if index else 1 / layer.in_features
            elif layer is layers[-1]:
                bound /= 4
            nn.init.uniform_(layer.weight, -bound, bound)
        self.layers = nn.ModuleList(layers)
        self.injections = nn.ModuleList(
            make_injection(settings, dimensions, each, each is layers[-1]) for each in layers
        )

    def place(self, points: Tensor) -> Placed:
        """All that depends on the points alone: their features, and the cells' shares in a local code."""
        local = self.settings.extent == "local"
        return self.encoding(points), cell_weights(points, self.settings.cells) if local else None

    def forward(self, points: Tensor, codes: Tensor | None = None) -> Tensor:
        return self.decode(self.place(points), codes)

    def decode(self, placed: Placed, codes: Tensor | None) -> Tensor:
        settings, sine = self.settings, self.settings.backbone == "siren"
        if settings.has_code != (codes is not None):
            raise ValueError(
                f"a field with the finder {settings.finder} takes {'a' if settings.has_code else 'no'} code"
            )
        values, code = placed[0], None if codes is None else Code(codes, placed[1])
        for layer, inject in zip([*self.layers][:-1], self.injections, strict=False):
            # Omega does not multiply the injection, so a code moves a SIREN as far as it does any other backbone.
            outputs = inject(values, settings.omega * layer(values) if sine else layer(values), code)
            values = outputs.sin() if sine else torch.relu(outputs)
        result: Tensor = self.injections[-1](values, self.layers[-1](values), code)
        return result


def parameter_count(network: nn.Module) -> int:
    """Without the rows of a hash table that its coarse levels never reach."""
    count = sum(each.numel() for each in network.parameters())
    for field in (each for each in network.modules() if isinstance(each, Field)):
        if isinstance(field.encoding, Hashed):
            count -= field.encoding.grid.unused(field.dimensions)
    return count


def sized[S: FieldSettings](settings: S, dimensions: int, channels: int, parameters: int) -> S:
    """The largest such field within a budget: a grid's resolution or table grows first, and then the width."""

    def count(trial: S) -> int:
        with torch.device("meta"):
            return parameter_count(Field(trial, dimensions, channels))

    def largest(start: S, name: str, low: int, high: int) -> S:
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (
                (middle, high) if count(start.model_copy(update={name: middle})) <= parameters else (low, middle - 1)
            )
        return start.model_copy(update={name: low})

    if settings.backbone in ("dense", "triplane"):
        settings = largest(settings, "grid", 2, 4096)
    elif settings.backbone == "hash":
        settings = largest(settings, "table_bits", 2, min(24, (settings.grid**dimensions - 1).bit_length()))
    return largest(settings, "width", 1, 4096)
