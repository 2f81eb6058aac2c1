"""The blocks of the try-on UNets. Features are batch x channels x height x width, with the channels last in memory."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from viewbench.models.tryon.poses import LOCATIONS, MAPS, pose_maps

PIXEL_WIDTH = 24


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
        return torch.unflatten(tokens, 2, (self.heads, -1)).transpose(1, 2)

    def attend(self, features: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        mixed = F.scaled_dot_product_attention(self.split(queries), self.split(keys), self.split(values))
        added: Tensor = self.out(mixed.transpose(1, 2).flatten(2)).mT.unflatten(2, features.shape[2:])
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


class Places(nn.Module):
    """Adds pose maps to queries and keys through one matrix, so that like places of the body match from the first step.

    Both are then normalised: a plain product would favour the places where many maps overlap.
    """

    def __init__(self, heads: int, head_width: int, sharpness: float) -> None:
        super().__init__()
        self.heads, self.scale = heads, sharpness * head_width**0.5  # attention divides by that root
        self.matrix, self.gain = nn.Linear(MAPS, heads * head_width, bias=False), nn.Parameter(torch.zeros(1))
        nn.init.normal_(self.matrix.weight)

    def forward(self, queries: Tensor, keys: Tensor, maps: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
        queries, keys = (
            F.normalize((each + self.matrix(own)).unflatten(2, (self.heads, -1)), dim=-1).flatten(2)
            for each, own in zip((queries, keys), maps, strict=True)
        )
        return self.scale * self.gain.exp() * queries, keys


class CrossAttention(Attention):
    """The implicit warp: the person asks, and the garment answers."""

    def __init__(self, width: int, head_width: int, maps: bool) -> None:
        super().__init__(width, head_width)
        self.garment_norm = nn.LayerNorm(width)
        self.key, self.value = nn.Linear(width, self.inner), nn.Linear(width, self.inner)
        self.places = Places(self.heads, head_width, 20) if maps else None

    def queries_and_keys(self, features: Tensor, context: Context) -> tuple[Tensor, Tensor]:
        assert context.garment is not None
        queries, keys = self.query(self.norm(_tokens(features))), self.key(self.garment_norm(_tokens(context.garment)))
        if self.places is None or context.maps is None:
            return queries, keys
        return self.places.forward(queries, keys, map(_tokens, context.maps))

    def forward(self, features: Tensor, context: Context) -> Tensor:
        assert context.garment is not None
        return self.attend(features, *self.queries_and_keys(features, context), self.value(_tokens(context.garment)))

    def weights(self, features: Tensor, context: Context) -> Tensor:
        """Batch x person's cells x garment's cells, as a mean over the heads."""
        queries, keys = map(self.split, self.queries_and_keys(features, context))
        return torch.softmax(queries @ keys.mT / queries.shape[-1] ** 0.5, -1).mean(1)


class PixelAttention(nn.Module):
    """Cross-attention between single pixels, whose values are the garment's own colours.

    Only a share of each picture takes part: the pixels nearest to the body, and those that differ most from grey.
    """

    def __init__(self, width: int, fold: int, share: float) -> None:
        super().__init__()
        self.fold, self.share, self.places = fold, share, Places(1, PIXEL_WIDTH, 40)
        self.query, self.key = (nn.Conv2d(width, PIXEL_WIDTH * fold**2, 1, bias=False) for _ in range(2))
        self.out = nn.Conv2d(3 * fold**2, width, 1)
        nn.init.zeros_(self.query.weight)
        nn.init.zeros_(self.key.weight)

    def forward(
        self, features: Tensor, source: Tensor, garment: Tensor, poses: Tensor, values: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """From both UNets' features: the person's with the warped garment added, and that picture itself.

        With `values`, that picture is warped in the garment's place.
        """
        size = garment.shape[-1]
        maps, count = [pose_maps(each, size) for each in poses.unbind(1)], math.ceil(self.share * size**2)
        ranks = maps[0][:, :-LOCATIONS].amax(1), F.avg_pool2d(garment.abs().amax(1), 3, 1, 1)
        asking, answering = (each.flatten(1).topk(count).indices[..., None] for each in ranks)

        def taken(pictures: Tensor, pixels: Tensor) -> Tensor:
            return _tokens(pictures).gather(1, pixels.expand(-1, -1, pictures.shape[1]))

        queries, keys = self.places(
            taken(F.pixel_shuffle(self.query(features), self.fold), asking),
            taken(F.pixel_shuffle(self.key(source), self.fold), answering),
            map(taken, maps, (asking, answering), strict=True),
        )
        values = F.pad(
            taken(garment if values is None else values, answering), (0, PIXEL_WIDTH - 3)
        )  # the fast kernels need equal widths
        colours = F.scaled_dot_product_attention(queries[:, None], keys[:, None], values[:, None])[:, 0, :, :3]
        warped = colours.new_zeros(len(colours), size**2, 3).scatter(1, asking.expand(-1, -1, 3), colours)
        warped = warped.mT.unflatten(2, (size, size))
        return features + self.out(F.pixel_unshuffle(warped, self.fold)), warped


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
        out: Tensor = self.shortcut(features) + self.second(self.first(features))
        for layer in self.attention:
            out = layer(out, context)
        return out
