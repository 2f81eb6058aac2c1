"""Sample the three stages in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import read_record, write_record
from viewbench.core.images import Array, resize, to_bytes
from viewbench.core.seeds import derive_seed
from viewbench.core.settings import Fraction
from viewbench.datasets.tryon.preprocessing import Pair
from viewbench.models.settings import SamplingSettings
from viewbench.models.tryon.blocks import CrossAttention, PixelAttention
from viewbench.models.tryon.settings import PARTS, Part
from viewbench.models.tryon.stage import LOW, Conditions, Pictures, TryOnStage, resized

RECORD = "cascade.json"


class Sampling(SamplingSettings):
    level: Fraction = 0  # of noise augmentation


def signed(pixels: Tensor) -> Tensor:
    """From bytes, batch x height x width x RGB."""
    return pixels.permute(0, 3, 1, 2) / 127.5 - 1


def as_bytes(pictures: Tensor) -> Array:
    return to_bytes((pictures.permute(0, 2, 3, 1).float().cpu().numpy() + 1) / 2)


@dataclass(frozen=True)
class Inputs:
    pictures: dict[str, Tensor]
    poses: Tensor
    seeds: list[int]  # one for each pair, so that its noise does not depend on the others of its batch

    @classmethod
    def of(cls, pairs: Mapping[str, Pair], size: int, seed: int, device: torch.device) -> Self:
        def stacked(name: str) -> Tensor:
            return torch.from_numpy(np.stack([resize(each.pictures[name], size, size) for each in pairs.values()]))

        poses = torch.from_numpy(np.stack([each.poses for each in pairs.values()])).to(device)
        pictures = {name: signed(stacked(name).to(device)) for name in ("agnostic", "garment")}
        return cls(pictures, poses, [derive_seed(seed, "try-on", name) for name in pairs])


def _denoise(
    stage: TryOnStage,
    index: int,
    given: Conditions,
    noise: Tensor,
    sampling: Sampling,
    generators: Sequence[torch.Generator],
    plain: bool,
) -> Tensor:
    count = len(noise)

    def once(noisy: Tensor, timestep: Tensor, conditioned: bool) -> Tensor:
        own = given if conditioned else given.dropped(noise.new_zeros(count))
        prediction: Tensor = stage(index, noisy, timestep.expand(count).to(noisy.device), own)
        return prediction

    def with_blank(values: Tensor) -> Tensor:
        return torch.cat([values, torch.zeros_like(values[:1])])

    # Without conditions, the garment UNet and the poses give the same for every picture, so one blank row serves all.
    both = Conditions(
        {n: with_blank(p) for n, p in given.pictures.items()}, *map(with_blank, (given.poses, given.levels))
    )
    rows = torch.cat([torch.full((count,), count), torch.arange(count)]).to(noise.device)

    def paired(noisy: Tensor, timestep: Tensor) -> tuple[Tensor, Tensor]:
        predictions = stage(index, noisy.repeat(2, 1, 1, 1), timestep.expand(count + 1).to(noisy.device), both, rows)
        return predictions[:count], predictions[count:]

    return stage.diffusion.sample(once, noise, sampling, list(generators), paired=None if plain else paired).clamp(
        -1, 1
    )


@torch.no_grad()
def sample_stage(
    stage: TryOnStage, inputs: Inputs, before: Pictures, sampling: Sampling, plain: bool = False
) -> dict[str, Tensor]:
    """What each of its networks makes. `plain` takes two passes a step for guidance, and is a reference."""
    generators = [torch.Generator().manual_seed(derive_seed(seed, stage.part)) for seed in inputs.seeds]

    def noise() -> Tensor:
        return torch.stack([torch.randn(3, stage.size, stage.size, generator=g) for g in generators]).to(
            inputs.poses.device
        )

    made: dict[str, Tensor] = {}
    for index, role in enumerate(stage.roles):
        known = inputs.pictures | made | ({LOW: before[role.makes]} if before else {})
        pictures = {name: resized(known[name], stage.size) for name in role.reads}
        levels = inputs.poses.new_full((len(generators), len(pictures)), sampling.level)
        given = stage.augment(role, pictures, {name: noise() for name in pictures}, inputs.poses, levels)
        made[role.makes] = _denoise(stage, index, given, noise(), sampling, generators, plain)
    return made


@dataclass(frozen=True)
class Cascade:
    stages: dict[Part, TryOnStage]
    sampling: dict[Part, Sampling]
    device: torch.device

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self:
        if not (folder / RECORD).is_file():
            raise ViewbenchError(f"{folder}: has no {RECORD}; a model is outputs/tryon/models/<method>/<seed>/cascade")
        with reading(folder / RECORD, "a cascade"):
            record = read_record(folder / RECORD, "tryon-cascade")["sampling"]
            sampling = {part: Sampling.parse(record[part], str(folder / RECORD)) for part in PARTS}
        return cls(
            {part: TryOnStage.load(folder / f"{part}.safetensors").to(device) for part in PARTS}, sampling, device
        )

    def write_sampling(self, folder: Path, search: object) -> None:
        sampling = {part: each.model_dump() for part, each in self.sampling.items()}
        write_record(folder / RECORD, "tryon-cascade", {"sampling": sampling, "search": search})

    @property
    def size(self) -> int:
        return self.stages["final"].size

    def inputs(self, pairs: Mapping[str, Pair], seed: int) -> Inputs:
        return Inputs.of(pairs, self.stages["super"].size, seed, self.device)

    def __call__(self, pairs: Mapping[str, Pair], seed: int, plain: bool = False) -> Array:
        """Each pair's result, as bytes. Its name and the seed decide its noise."""
        inputs, made = self.inputs(pairs, seed), dict[str, Tensor]()
        for part, stage in self.stages.items():
            made = sample_stage(stage, inputs, made, self.sampling[part], plain)
        return as_bytes(made["truth"])

    @torch.no_grad()
    def correspondences(self, pairs: Mapping[str, Pair], seed: int) -> Array | None:
        """Pair x grid x grid x (x, y): where in the garment's picture each cell of the person looks, in [0, 1].

        It is of the base stage's last step: its pixel attention's mean, or else its last cross-attention's peak.
        """
        stage, seen = self.stages["base"], dict[str, Any]()
        if not (layers := [each for each in stage.modules() if isinstance(each, CrossAttention | PixelAttention)]):
            return None
        with (layer := layers[-1]).register_forward_pre_hook(lambda _, given: seen.update(given=given)):
            sample_stage(stage, self.inputs(pairs, seed), {}, self.sampling["base"])
        given, by_pixel = seen["given"], isinstance(layer, PixelAttention)
        grid = stage.size if by_pixel else given[0].shape[-1]
        line = (torch.arange(grid, device=self.device) + 0.5) / grid
        centres = torch.stack(torch.meshgrid(line, line, indexing="xy"))
        if isinstance(layer, PixelAttention):
            found = layer(*given, torch.cat([centres, centres[:1]]).expand_as(given[2]))[1][:, :2].permute(0, 2, 3, 1)
        else:
            found = centres.flatten(1).T[layer.weights(*given).argmax(-1)].unflatten(1, (grid, grid))
        places: Array = found[-len(pairs) :].cpu().numpy()
        return places
