"""How a code changes one layer of a field."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from viewbench.models.fields.settings import FieldSettings

KEY_WIDTH = 16


def cell_weights(points: Tensor, cells: int) -> Tensor:
    """... x cell: each cell's share in linear interpolation, on a grid whose outer points lie at -1 and 1."""
    centres = torch.linspace(-1, 1, cells, dtype=points.dtype, device=points.device)
    hats = (1 - (points.clamp(-1, 1)[..., None] - centres).abs() * ((cells - 1) / 2)).clamp(min=0)
    weights, *others = hats.unbind(-2)
    for along in others:
        weights = (weights[..., None] * along[..., None, :]).flatten(-2)
    return weights


@dataclass(frozen=True)
class Code:
    parts: Tensor  # item x part x channel
    shares: Tensor | None = None  # item x point x part, for a local code

    @cached_property
    def at_points(self) -> Tensor:
        """Item x point x channel. A global code has one row, for all points."""
        return self.parts if self.shares is None else self.shares @ self.parts


class Injection(nn.Module):
    """Takes a layer's inputs and its outputs before the activation, and returns new outputs."""

    def forward(self, inputs: Tensor, outputs: Tensor, code: Code) -> Tensor:
        return outputs


class Concatenation(Injection):
    """W [x; z] + b, in the cheaper form of a bias that is affine in z."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.shift = nn.Linear(channels, width, bias=False)

    def forward(self, inputs: Tensor, outputs: Tensor, code: Code) -> Tensor:
        shifted: Tensor = outputs + self.shift(code.at_points)
        return shifted


class Film(Concatenation):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels, width)
        self.scale = nn.Linear(channels, width, bias=False)

    def forward(self, inputs: Tensor, outputs: Tensor, code: Code) -> Tensor:
        return torch.addcmul(self.shift(code.at_points), outputs, 1 + self.scale(code.at_points))


class Hypernetwork(Injection):
    """A small MLP of the code adds to all of the layer's weights and biases."""

    def __init__(self, channels: int, hidden: int, fan_in: int, width: int, spread: float) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(channels, hidden), nn.SiLU())
        self.weights = nn.Parameter(torch.randn(hidden, fan_in, width) * spread / hidden**0.5)
        self.biases = nn.Linear(hidden, width, bias=False)

    def forward(self, inputs: Tensor, outputs: Tensor, code: Code) -> Tensor:
        mix: Tensor = self.hidden(code.at_points)
        if code.shares is None:
            change = inputs @ torch.tensordot(mix[:, 0], self.weights, 1)
        else:  # each point has weights of its own, which are never formed
            change = (mix[..., None] * inputs[..., None, :]).flatten(-2) @ self.weights.flatten(0, 1)
        changed: Tensor = outputs + change + self.biases(mix)
        return changed


class Attention(Injection):
    """A point attends to the code's parts: all tokens of a global code, or the cells round it of a local one."""

    def __init__(self, parts: int, channels: int, fan_in: int, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (
            nn.Linear(*n) for n in ((fan_in, KEY_WIDTH), (channels, KEY_WIDTH), (channels, width))
        )
        self.places = nn.Parameter(torch.randn(parts, KEY_WIDTH))

    def forward(self, inputs: Tensor, outputs: Tensor, code: Code) -> Tensor:
        logits = self.query(inputs) @ (self.key(code.parts) + self.places).mT
        if code.shares is not None:
            logits = logits + code.shares.log()
        attended: Tensor = outputs + logits.softmax(-1) @ self.value(code.parts)
        return attended


def make_injection(settings: FieldSettings, dimensions: int, layer: nn.Linear, last: bool) -> Injection:
    """A hypernetwork changes every layer, and the others the hidden ones."""
    (parts, channels), (width, fan_in) = settings.code_shape(dimensions), layer.weight.shape
    if settings.injection == "hypernetwork":
        return Hypernetwork(channels, settings.hyper_width, fan_in, width, 1 / fan_in**0.5)
    if settings.injection is None or last:
        return Injection()
    if settings.injection == "attention":
        return Attention(parts, channels, fan_in, width)
    return (Film if settings.injection == "film" else Concatenation)(channels, width)
