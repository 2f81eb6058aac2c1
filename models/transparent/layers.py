"""The small networks, and the paper's large ones."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from viewbench.models.fields.backbones import Waves
from viewbench.models.fields.surface import FEATURES
from viewbench.models.transparent.settings import Networks

DEEP_LAYERS, REJOIN = 8, 4


def head(inputs: int, outputs: int, networks: Networks, bias: float | list[float] = 0.0) -> nn.Sequential:
    """It starts near `bias`."""
    *hidden, last = (nn.Linear(*each) for each in pairwise([inputs, *[networks.width] * networks.depth, outputs]))
    with torch.no_grad():
        last.bias[:] = torch.tensor(bias)
    return nn.Sequential(*(part for layer in hidden for part in (layer, nn.ReLU(inplace=True))), last)


def radiance(raw: Tensor) -> Tensor:
    return raw.clamp(max=3).exp()


def to_srgb(linear: Tensor) -> Tensor:
    return torch.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear.clamp(min=0.003) ** (1 / 2.4) - 0.055)


class Deep(nn.Module):
    """Eight layers on a positional encoding, which joins them again in the middle."""

    def __init__(self, octaves: int, width: int, outputs: int, activation: nn.Module) -> None:
        super().__init__()
        self.waves, self.activation, self.last = Waves.positional(3, octaves), activation, nn.Linear(width, outputs)
        self.layers = nn.ModuleList(
            nn.Linear(width * (k > 0) + self.waves.width * (k in (0, REJOIN)), width) for k in range(DEEP_LAYERS)
        )

    def forward(self, points: Tensor) -> Tensor:
        values = encoded = self.waves(points)
        for index, layer in enumerate(self.layers):
            values = self.activation(layer(torch.cat([values, encoded], -1) / 2**0.5 if index == REJOIN else values))
        result: Tensor = self.last(values)
        return result


class DeepDistanceField(nn.Module):
    """NeuS's network, with the interface of `DistanceField`. Its weights make it start near a sphere."""

    def __init__(self, width: int, radius: float, features: int = FEATURES) -> None:
        super().__init__()
        self.network = network = Deep(6, width, 1 + features, nn.Softplus(100))
        self.log_sharpness = nn.Parameter(torch.tensor(3.0))
        waves = network.waves.width - 3
        with torch.no_grad():
            for index, layer in enumerate(network.layers):
                assert isinstance(layer, nn.Linear)
                layer.weight.normal_(0, (2 / layer.out_features) ** 0.5)
                layer.bias.zero_()
                if index in (0, REJOIN):
                    layer.weight[:, -waves:] = 0
                weight_norm(layer)
            network.last.weight.normal_((torch.pi / width) ** 0.5, 1e-4)
            sphere = radius * nn.functional.normalize(torch.randn(256, 3))
            network.last.bias.sub_(network(sphere).mean(0))  # a bias of -radius would leave a small sphere empty

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network(points)
        return output[..., 0], output[..., 1:]

    def probe(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        training = torch.is_grad_enabled()
        with torch.enable_grad():
            points = points if points.requires_grad else points.detach().requires_grad_()
            distances, features = self(points)
            return distances, torch.autograd.grad(distances.sum(), points, create_graph=training)[0], features
