"""The Parallel-UNet. Without its garment UNet it is a plain one, and without poses too it is the Efficient-UNet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from viewbench.models.tryon.blocks import Block, Context, CrossAttention, PixelAttention, SelfAttention
from viewbench.models.tryon.poses import MAPS, PoseEmbedding, pose_maps
from viewbench.models.tryon.settings import StageShape

Place = tuple[int, bool]  # a level, and whether on the way up
Levels = dict[Place, Tensor]
Contexts = Callable[[Place], Context]
FREQUENCIES = 16


class Stream(nn.Module):
    """One UNet, from its input convolution down to the lowest level, and up as far as `stop`."""

    def __init__(
        self,
        inputs: int,
        maps: int,
        shape: StageShape,
        blocks: Sequence[int],
        attention: Callable[[int], list[nn.Module]],
        stop: int = 0,
        efficient: bool = False,
    ) -> None:
        super().__init__()
        widths, self.fold, self.efficient = shape.widths, shape.fold, efficient
        self.stem = nn.Conv2d(inputs * shape.fold**2, widths[0], 3 if shape.fold < 4 else 1, padding="same")
        self.maps = nn.Conv2d(maps * MAPS, widths[0], 1) if maps else None

        def level(index: int, inputs: int) -> nn.ModuleList:
            width = widths[index]
            return nn.ModuleList(
                Block(inputs * width, width, shape.embedding, attention(index)) for _ in range(blocks[index])
            )

        lowest = len(widths) - 1
        self.down = nn.ModuleList(level(index, 1) for index in range(lowest + 1))
        self.up = nn.ModuleDict({str(index): level(index, 2) for index in range(lowest, stop - 1, -1)})
        self.shrink = nn.ModuleList(nn.Conv2d(widths[index], widths[index + 1], 2, 2) for index in range(lowest))
        self.grow = nn.ModuleDict(
            {str(index): nn.Conv2d(widths[index + 1], widths[index], 1) for index in range(stop, lowest)}
        )

    def descend(self, pictures: Tensor, maps: Tensor | None, context: Contexts) -> tuple[Levels, list[Tensor]]:
        """The features that leave each level, and those of each block for the skip links."""
        features = self.stem(F.pixel_unshuffle(pictures, self.fold).contiguous(memory_format=torch.channels_last))
        features = features if self.maps is None else features + self.maps(maps)
        skips, left = [], {}
        for index, blocks in enumerate(self.down):
            features = self.shrink[index - 1](features) if index else features
            for block in blocks.children():
                skips.append(features := block(features, context((index, False))))
            left[index, False] = features
        return left, skips

    def ascend(self, features: Tensor, skips: list[Tensor], context: Contexts) -> Levels:
        left = {}
        for name, blocks in self.up.items():
            if name in self.grow:
                features = F.interpolate(self.grow[name](features), scale_factor=2)
            for block in blocks.children():
                skip = skips.pop() * 0.5**0.5 if self.efficient else skips.pop()
                features = block(torch.cat([features, skip], 1), context((int(name), True)))
            left[int(name), True] = features
        return left


@dataclass(frozen=True)
class Wiring:
    aligned: int  # pictures that join the noisy one as channels
    levels: int  # of noise: the timestep's, and each augmentation's
    poses: bool
    garment_unet: bool


class TryOnUNet(nn.Module):
    def __init__(self, shape: StageShape, wiring: Wiring) -> None:
        super().__init__()
        self.shape, width, pictures = shape, shape.embedding, 1 + wiring.aligned
        self.first_attention = first = len(shape.widths) - shape.attention_levels * wiring.poses
        self.uses_maps = shape.pose_maps and wiring.poses

        def attention(level: int) -> list[nn.Module]:
            if level < first:
                return []
            own = SelfAttention(shape.widths[level], shape.head_width, width)
            return (
                [own, CrossAttention(shape.widths[level], shape.head_width, self.uses_maps)]
                if wiring.garment_unet
                else [own]
            )

        self.noise = nn.Sequential(
            nn.Linear(2 * FREQUENCIES * wiring.levels, width), nn.SiLU(), nn.Linear(width, width)
        )
        self.poses = PoseEmbedding(width) if wiring.poses else None
        maps = self.uses_maps * (1 if wiring.garment_unet else 2)
        self.person = Stream(3 * pictures, maps, shape, shape.blocks, attention, efficient=not wiring.poses)
        self.garment = None
        if wiring.garment_unet:  # it stops after the last cross-attention
            self.garment = Stream(3, maps, shape, shape.garment_blocks or shape.blocks, lambda _: [], stop=first)
        self.pixels = None
        if wiring.garment_unet and shape.pixel_attention:
            self.pixels = PixelAttention(shape.widths[-1], shape.stride, shape.pixel_attention)
        outputs = 3 + (pictures + (self.pixels is not None)) * shape.shortcuts
        self.head = nn.Conv2d(shape.widths[0], outputs * shape.fold**2, 3 if shape.fold < 4 else 1, padding="same")
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)  # type: ignore[arg-type]

    def forward(
        self, pictures: Tensor, garment: Tensor | None, poses: Tensor, levels: Tensor, rows: Tensor | None = None
    ) -> Tensor:
        """`pictures` are the noisy one and those aligned with it, as channels; `levels` of noise are in [0, 1].

        With `rows`, each picture takes that row of the other three, and what only they decide is computed once.
        """

        def spread(values: Tensor) -> Tensor:
            return values if rows is None else values[rows]

        angles = (levels[..., None] * torch.logspace(0, 1.7, FREQUENCIES, device=levels.device)).flatten(1)
        film, tokens = self.noise(torch.cat([angles.sin(), angles.cos()], 1)), None
        if self.poses is not None:
            tokens, pooled = self.poses(poses)
            film, tokens = film + pooled, spread(tokens)
        film, grid, maps = F.silu(film), pictures.shape[-1] // self.shape.fold, {}
        for level in {0, *range(self.first_attention, len(self.shape.widths))} if self.uses_maps else ():
            maps[level] = pose_maps(poses[:, 0], grid >> level), pose_maps(poses[:, 1], grid >> level)
        sources: Levels = {}
        if self.garment is not None and garment is not None:
            sources, skips = self.garment.descend(garment, maps[0][1] if maps else None, lambda _: Context(film))
            sources |= self.garment.ascend(skips[-1], skips, lambda _: Context(film))
        own_film, own_maps = spread(film), {level: (spread(a), spread(b)) for level, (a, b) in maps.items()}

        def context(place: Place) -> Context:
            if place[0] < self.first_attention:
                return Context(own_film)
            return Context(own_film, tokens, spread(sources[place]) if sources else None, own_maps.get(place[0]))

        shown = None if not maps else own_maps[0][0] if sources else torch.cat(own_maps[0], 1)
        _, skips = self.person.descend(pictures, shown, context)
        features = skips[-1]
        if self.pixels is not None and garment is not None:
            source = sources[len(self.shape.widths) - 1, True]
            features, picture = self.pixels(features, *map(spread, (source, garment, poses)))
            pictures = torch.cat([pictures, picture], 1)
        out: Tensor = F.pixel_shuffle(self.head(self.person.ascend(features, skips, context)[0, True]), self.shape.fold)
        if not self.shape.shortcuts:
            return out
        shares = out[:, 3:, None] * torch.unflatten(pictures, 1, (-1, 3))
        return out[:, :3] + shares.sum(1)
