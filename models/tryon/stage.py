"""One stage of the cascade: its networks, what each is given, and how that is noised."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from viewbench.models.diffusion import TIMESTEPS, Diffusion
from viewbench.models.tryon.settings import Method, Part, StageShape
from viewbench.models.tryon.unet import TryOnUNet, Wiring
from viewbench.models.weight_files import read_network, write_network

Pictures = Mapping[str, Tensor]  # each batch x RGB x size x size, in [-1, 1]
LOW = "low"  # the result of the stage before, enlarged


@dataclass(frozen=True)
class Role:
    """A network's job. `worn` is the garment alone, as the person wears it."""

    makes: str
    aligned: tuple[str, ...]
    garment_unet: bool = False

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.aligned, *["garment"] * self.garment_unet)


def roles(method: Method, part: Part) -> list[Role]:
    if part == "final":
        return [Role("truth", (LOW,))]
    low = (LOW,) * (part == "super")
    return {
        "parallel-unet": [Role("truth", ("agnostic", *low), True)],
        "no-pixel-attention": [Role("truth", ("agnostic", *low), True)],
        "concatenation": [Role("truth", ("agnostic", "garment", *low))],
        "two-networks": [Role("worn", low, True), Role("truth", ("agnostic", "worn", *low))],
    }[method]


def resized(pictures: Tensor, size: int) -> Tensor:
    if pictures.shape[-1] >= size:
        return F.avg_pool2d(pictures, pictures.shape[-1] // size)
    return F.interpolate(pictures, (size, size), mode="bilinear")


@dataclass(frozen=True)
class Conditions:
    """What one network is given, after noise augmentation."""

    pictures: dict[str, Tensor]
    poses: Tensor
    levels: Tensor  # batch x pictures

    def dropped(self, keep: Tensor) -> Conditions:
        """Zeros where `keep` is 0, for classifier-free guidance."""
        pictures = {name: each * keep.view(-1, 1, 1, 1) for name, each in self.pictures.items()}
        return Conditions(pictures, self.poses * keep.view(-1, 1, 1, 1), self.levels * keep[:, None])


class TryOnStage(nn.Module):
    def __init__(self, method: Method, part: Part, shape: StageShape, size: int) -> None:
        super().__init__()
        self.method, self.part, self.shape, self.size = method, part, shape, size
        self.roles, self.diffusion = roles(method, part), Diffusion(shape.diffusion, clip=True)
        self.networks = _networks(method, part, shape)

    def augment(self, role: Role, pictures: Pictures, noise: Pictures, poses: Tensor, levels: Tensor) -> Conditions:
        """Noise-conditioning augmentation. `levels` has a column for each picture that the role reads."""
        signal = torch.exp(-self.shape.augmentation * levels.square())[..., None, None, None]
        noised = {
            name: signal[:, column].sqrt() * pictures[name] + (1 - signal[:, column]).sqrt() * noise[name]
            for column, name in enumerate(role.reads)
        }
        return Conditions(noised, poses, levels)

    def forward(
        self, index: int, noisy: Tensor, timesteps: Tensor, given: Conditions, rows: Tensor | None = None
    ) -> Tensor:
        """A network's prediction. With `rows`, each noisy picture takes that row of `given` and `timesteps`."""
        role, chosen = self.roles[index], slice(None) if rows is None else rows
        noisy = self.diffusion.network_input(noisy, timesteps[chosen])
        pictures = torch.cat([noisy, *(given.pictures[name][chosen] for name in role.aligned)], 1)
        levels = torch.cat([timesteps[:, None] / TIMESTEPS, given.levels], 1)
        out: Tensor = self.networks[index](pictures, given.pictures.get("garment"), given.poses, levels, rows)
        return out + given.pictures[LOW][chosen] if self.shape.shortcuts and LOW in role.aligned else out

    def save(self, path: Path) -> None:
        about = {
            "method": self.method,
            "part": self.part,
            "shape": self.shape.model_dump(mode="json"),
            "size": self.size,
        }
        write_network(path, self, "tryon-stage", about)

    @staticmethod
    def load(path: Path) -> TryOnStage:
        def build(about: dict[str, Any]) -> TryOnStage:
            return TryOnStage(
                about["method"], about["part"], StageShape.parse(about["shape"], str(path)), about["size"]
            )

        return read_network(path, "tryon-stage", build)[0].eval()


def _networks(method: Method, part: Part, shape: StageShape) -> nn.ModuleList:
    wirings = [Wiring(len(r.aligned), 1 + len(r.reads), part != "final", r.garment_unet) for r in roles(method, part)]
    return nn.ModuleList(TryOnUNet(shape, each) for each in wirings).to(memory_format=torch.channels_last)


def parameter_count(method: Method, part: Part, shape: StageShape) -> int:
    with torch.device("meta"):
        return sum(each.numel() for each in _networks(method, part, shape).parameters())


def of_equal_size(method: Method, part: Part, shape: StageShape) -> StageShape:
    """An ablation's widths are scaled until it has about as many parameters as the Parallel-UNet."""
    goal, low, high, tried = parameter_count("parallel-unet", part, shape), 0.25, 1.75, {}
    shape = shape.model_copy(update={"pixel_attention": 0}) if method == "no-pixel-attention" else shape
    for _ in range(1 if method == "parallel-unet" else 8):
        scale = (low + high) / 2
        scaled = shape.model_copy(update={"widths": tuple(2 * max(2, round(scale * w / 2)) for w in shape.widths)})
        if scaled not in tried:
            tried[scaled] = parameter_count(method, part, scaled)
        low, high = (scale, high) if tried[scaled] < goal else (low, scale)
    return min(tried, key=lambda each: abs(tried[each] - goal))
