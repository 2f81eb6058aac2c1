"""The blocks of the try-on UNets. Features are batch x channels x height x width, with the channels last in memory."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from viewbench.models.tryon.poses import MAPS


def _norm(width: int) -> nn.GroupNorm:
    return nn.GroupNorm(max(count for count in range(1, min(32, width // 4) + 1) if width % count == 0), width)


def _tokens(features: Tensor) -> Tensor:
    return features.flatten(2).mT


@dataclass(frozen=True)
class Context:
    """What the blocks of one level are given."""

    film: Tensor
    poses: Tensor | None = None
    garment: Tensor | None = None  # the garment UNet's features
    maps: tuple[Tensor, Tensor] | None = None  # of the person's pose and of the garment's


class Attention(nn.Module):
    def __init__(self, width: int, head_width: int) -> None:
        super().__init__()
        self.heads = max(1, round(width / head_width))
        self.inner = self.heads * head_width
        self.norm, self.query, self.out = (
            nn.LayerNorm(width),
            nn.Linear(width, self.inner),
            nn.Linear(self.inner, width),
        )

    def split(self, tokens: Tensor) -> Tensor:
        return tokens.unflatten(2, (self.heads, -1)).transpose(1, 2)

    def attend(self, features: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        mixed = F.scaled_dot_product_attention(*map(self.split, (queries, keys, values))).transpose(1, 2).flatten(2)
        added: Tensor = self.out(mixed).mT.unflatten(2, features.shape[2:])
        return features + added


class SelfAttention(Attention):
    """The poses' tokens join the keys and values."""

    def __init__(self, width: int, head_width: int, pose_width: int) -> None:
        super().__init__(width, head_width)
        self.own, self.poses = nn.Linear(width, 2 * self.inner), nn.Linear(pose_width, 2 * self.inner)

    def forward(self, features: Tensor, context: Context) -> Tensor:
        tokens = self.norm(_tokens(features))
        keys_values = torch.cat([self.own(tokens), self.poses(context.poses)], 1)
        return self.attend(features, self.query(tokens), *keys_values.chunk(2, -1))


class CrossAttention(Attention):
    """The implicit warp: the person asks, and the garment answers.

    Pose maps enter queries and keys through one matrix, so that like places of the body match from the first step.
    """

    def __init__(self, width: int, head_width: int, maps: bool) -> None:
        super().__init__(width, head_width)
        self.garment_norm = nn.LayerNorm(width)
        self.key, self.value = nn.Linear(width, self.inner), nn.Linear(width, self.inner)
        self.place = nn.Linear(MAPS, self.inner, bias=False) if maps else None
        if self.place is not None:
            nn.init.normal_(self.place.weight, std=0.8)

    def queries_and_keys(self, features: Tensor, context: Context) -> tuple[Tensor, Tensor]:
        assert context.garment is not None
        queries, keys = self.query(self.norm(_tokens(features))), self.key(self.garment_norm(_tokens(context.garment)))
        if self.place is None or context.maps is None:
            return queries, keys
        return queries + self.place(_tokens(context.maps[0])), keys + self.place(_tokens(context.maps[1]))

    def forward(self, features: Tensor, context: Context) -> Tensor:
        assert context.garment is not None
        return self.attend(features, *self.queries_and_keys(features, context), self.value(_tokens(context.garment)))

    def weights(self, features: Tensor, context: Context) -> Tensor:
        """Batch x person's cells x garment's cells, as a mean over the heads."""
        queries, keys = map(self.split, self.queries_and_keys(features, context))
        return (queries @ keys.mT / queries.shape[-1] ** 0.5).softmax(-1).mean(1)


class Block(nn.Module):
    """FiLM and a residual block, and then any attention."""

    def __init__(self, inputs: int, width: int, embedding: int, attention: list[nn.Module]) -> None:
        super().__init__()
        self.film, self.attention = nn.Linear(embedding, 2 * inputs), nn.ModuleList(attention)
        self.first, self.second = (
            nn.Sequential(_norm(each), nn.SiLU(), nn.Conv2d(each, width, 3, padding=1)) for each in (inputs, width)
        )
        self.shortcut = nn.Conv2d(inputs, width, 1)
        nn.init.zeros_(self.film.weight)
        nn.init.orthogonal_(self.shortcut.weight)

    def forward(self, features: Tensor, context: Context) -> Tensor:
        scale, shift = self.film(context.film)[..., None, None].chunk(2, 1)
        features = torch.addcmul(shift, features, 1 + scale)
        features = self.shortcut(features) + self.second(self.first(features))
        for layer in self.attention:
            features = layer(features, context)
        return features
