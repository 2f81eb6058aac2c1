"""Trained splatting models: what each predicts from a camera, and its file."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import atomic, check_record, make_record
from viewbench.core.seeds import derive_seed
from viewbench.geometry.cameras import Camera
from viewbench.geometry.coverage import coverage
from viewbench.models.gaussians import Gaussians
from viewbench.models.linearised import Linearised, Sensitivity
from viewbench.models.normals import Normals
from viewbench.models.posterior import Posterior

MAX_DEVIATION = 0.5  # of any value in [0, 1]


def mean_and_spread(pictures: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The mean of the clamped pictures; and, without gradients, their standard deviation averaged over RGB."""
    rest, count = iter(pictures), 1
    total = F.hardtanh(next(rest), 0, 1)  # a clamp with a quicker backward pass
    first, squares = total.detach(), torch.zeros_like(total)
    for picture in rest:
        picture, count = F.hardtanh(picture, 0, 1), count + 1
        total, offset = total + picture, picture.detach() - first  # offsets keep the digits of a small spread
        squares.addcmul_(offset, offset)
    variance = (squares - (total.detach() - count * first).square() / count) / (count - 1)
    return total / count, variance.relu_().sqrt_() @ variance.new_full((3,), 1 / 3)


@dataclass(frozen=True, eq=False)
class SplatModel(ABC):
    background: float  # a grey level

    @property
    @abstractmethod
    def splats(self) -> Gaussians:
        """One set that stands for the model."""

    @property
    @abstractmethod
    def renders(self) -> int:
        """How often one prediction rasterises."""

    @property
    def count(self) -> int:
        return len(self.splats)

    @abstractmethod
    def predict(self, camera: Camera) -> tuple[Tensor, Tensor | None]:
        """The picture, and each pixel's standard deviation if the model has one."""


@dataclass(frozen=True, eq=False)
class PlainModel(SplatModel):
    gaussians: Gaussians

    @property
    def splats(self) -> Gaussians:
        return self.gaussians

    @property
    def renders(self) -> int:
        return 1

    def predict(self, camera: Camera) -> tuple[Tensor, Tensor | None]:
        return self.gaussians.render(camera, self.background)[0].clamp(0, 1), None


@dataclass(frozen=True, eq=False)
class Ensemble(SplatModel):
    members: list[Gaussians]

    @property
    def splats(self) -> Gaussians:
        return self.members[0]

    @property
    def renders(self) -> int:
        return len(self.members)

    @property
    def count(self) -> int:
        return sum(map(len, self.members))

    def predict(self, camera: Camera) -> tuple[Tensor, Tensor]:
        return mean_and_spread(member.render(camera, self.background)[0] for member in self.members)


@dataclass(frozen=True, eq=False)
class SampledModel(SplatModel):
    """SGS. Every view gets the same draws."""

    posterior: Posterior
    draws: int
    seed: int

    @property
    def splats(self) -> Gaussians:
        return self.posterior.mean

    @property
    def renders(self) -> int:
        return self.draws

    def predict(self, camera: Camera) -> tuple[Tensor, Tensor]:
        generator = torch.Generator().manual_seed(derive_seed(self.seed, "prediction"))
        return mean_and_spread(self.posterior.render(camera, self.background, self.draws, generator))


@dataclass(frozen=True, eq=False)
class LinearisedModel(PlainModel):
    """sgs+. Errors grow from training views to new ones, the more so the fewer views looked at a point."""

    posterior: Linearised
    cameras: list[Camera]  # the training views; none for a model that does not count them
    few_views: float  # with this many, the variance doubles
    unseen: float  # the deviation that is added where no view looked
    angle: float  # in degrees: a view counts less as it looks from further aside

    @property
    def renders(self) -> int:
        return 2 + bool(self.cameras)

    def predict(self, camera: Camera) -> tuple[Tensor, Tensor]:
        seen = Sensitivity.of(self.gaussians, camera, self.background)
        variance = self.posterior.variance(self.gaussians, camera, seen.gains)
        if self.cameras:
            depth, alpha = self.gaussians.depth(camera)
            usual = (self.gaussians.means - depth.new_tensor(camera.position)).norm(dim=1).median()
            depths = torch.lerp(usual, depth, (2 * alpha).clamp(max=1)).cpu().numpy()
            views = torch.from_numpy(coverage(camera, depths, self.cameras, self.angle)).to(depth.device)
            variance = variance * (1 + self.few_views / (views + 0.5)) + (self.unseen / (1 + 10 * views)) ** 2
        return seen.picture, variance.sqrt().clamp(max=MAX_DEVIATION)


_KINDS = {
    "ensemble": Ensemble, "sgs": SampledModel, "sgs+": LinearisedModel, "3dgs": PlainModel,
    "gaussians": Gaussians, "posterior": Posterior, "normals": Normals, "linearised": Linearised,
}  # fmt: skip


def save_model(model: SplatModel, path: Path) -> None:
    """A safetensors file. Its metadata holds the model as JSON, with the name of each tensor in its place."""
    tensors = {}

    def describe(value: Any, name: str) -> Any:
        if isinstance(value, Tensor):
            tensors[name] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
            return {"tensor": name}
        if isinstance(value, Camera):
            return {"camera": value.to_json()}
        if isinstance(value, list):
            return [describe(each, f"{name}.{index}") for index, each in enumerate(value)]
        if not is_dataclass(value):
            return value
        parts = {f.name: describe(getattr(value, f.name), f"{name}.{f.name}".lstrip(".")) for f in fields(value)}
        return {"kind": next(key for key, kind in _KINDS.items() if type(value) is kind), **parts}

    record = make_record("posterior", {"model": describe(model, "")})
    with atomic(path) as scratch:
        save_file(tensors, scratch, {"viewbench": json.dumps(record)})


def load_model(path: Path | str) -> SplatModel:
    path = Path(path)
    if path.suffix.lower() == ".ply":
        raise ViewbenchError(f"{path}: a PLY holds splats alone, and no posterior; give posterior.safetensors")
    with reading(path, "a posterior"), safe_open(path, "pt") as file:

        def build(value: Any) -> Any:
            if isinstance(value, list):
                return [build(each) for each in value]
            if not isinstance(value, dict):
                return value
            if "tensor" in value:
                return file.get_tensor(value["tensor"])
            if "camera" in value:
                return Camera.from_json(value["camera"])
            return _KINDS[value.pop("kind")](**{name: build(each) for name, each in value.items()})

        record = json.loads((file.metadata() or {}).get("viewbench", "{}"))
        model: SplatModel = build(check_record(record, path, "posterior")["model"])
        return model
