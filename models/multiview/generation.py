"""From one picture to six views at the rig's own scale, with any checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from viewbench.core.files import file_digest
from viewbench.core.hub import locate, weight_file
from viewbench.core.images import Array, composite
from viewbench.datasets.framing import Framing
from viewbench.datasets.sixview import SixViews
from viewbench.geometry.cameras import CameraType
from viewbench.models.multiview.loading import load_model
from viewbench.models.multiview.model import MultiViewModel
from viewbench.models.settings import SamplingSettings

PUBLISHED_SAMPLING = SamplingSettings(steps=50, guidance=2, eta=1)
SEQUENCE = ("normals", "colour")  # the folders of the ablation with one model for each domain


def model_folders(source: str) -> list[str]:
    parts = [Path(source, name) for name in SEQUENCE]
    return [str(part) for part in parts] if all(part.is_dir() for part in parts) else [source]


def weight_digests(source: str) -> list[str]:
    return [file_digest(weight_file(locate(each, "unet"))) for each in model_folders(source)]


@dataclass(frozen=True)
class Generator:
    models: list[MultiViewModel]

    @classmethod
    def load(cls, source: str, base: str | None = None, device: str = "cpu") -> Self:
        return cls([load_model(each, base).to(device) for each in model_folders(source)])

    def sampling(self, changes: Mapping[str, float]) -> SamplingSettings:
        """What suits the model, with the user's changes."""
        usual = SamplingSettings() if self.models[0].settings.diffusion.prediction == "sample" else PUBLISHED_SAMPLING
        return SamplingSettings.parse(usual.model_dump() | dict(changes), "", "sampling")

    def __call__(
        self, rgba: Array, camera: CameraType, fill: float | None, sampling: SamplingSettings, random: torch.Generator
    ) -> SixViews:
        """`rgba` is a square front view. The model sees it cropped to `fill`, and that is undone for each view."""
        size, framing, first = self.models[0].settings.resolution, Framing.of_input(rgba, fill), self.models[0]
        front = torch.from_numpy(composite(framing.picture(rgba, size)))
        if len(self.models) == 1:
            pictures = first(front, sampling, random, camera)
        else:
            normals = first(front, sampling, random, camera, [None])
            pictures = torch.cat([normals, self.models[1](front, sampling, random, camera, [None], normals=normals)])
        return framing.inverse.apply(SixViews.from_white(pictures.cpu().numpy(), camera), size)
