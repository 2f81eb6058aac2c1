"""The section `tryon` of params.yaml."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from viewbench.core.settings import Fraction, Settings
from viewbench.datasets.tryon.generated import Figures
from viewbench.datasets.tryon.layouts import Garments, Pairing
from viewbench.models.settings import SamplingSettings
from viewbench.models.tryon.settings import PARTS, Method, StageShape
from viewbench.pipelines.sections import Seeds, once_each
from viewbench.trainers.fit_settings import StageSettings
from viewbench.trainers.tryon.settings import TryOnTraining


class Data(Settings):
    folder: str | None = Field(None, min_length=1)
    garments: Garments = "worn"
    pairing: Pairing = "unpaired"
    validation: PositiveInt = 24
    figures: Figures = Figures()

    @model_validator(mode="after")
    def _no_leak(self) -> Self:
        if (self.garments, self.pairing) == ("worn", "paired"):
            raise ValueError("paired needs garments: product, since a worn one would be cut from the answer")
        return self

    @property
    def name(self) -> str:
        return Path(self.folder).expanduser().resolve().name if self.folder else "generated"


class Sizes(Settings):
    base: PositiveInt
    super: PositiveInt
    final: int = Field(ge=16, le=2048)

    @model_validator(mode="after")
    def _whole_factors(self) -> Self:
        if self.super % self.base or self.final % self.super:
            raise ValueError("each must be a multiple of the one before")
        return self


class Trained(Settings):
    shape: StageShape
    schedule: StageSettings


class TrainedOnCrops(Trained):
    crop: PositiveInt


class CascadeSampling(Settings):
    batch: PositiveInt
    levels: Annotated[tuple[Fraction, ...], Field(min_length=1), AfterValidator(once_each)]
    base: SamplingSettings
    super: SamplingSettings
    final: SamplingSettings


class TryOn(Settings):
    seeds: Seeds
    methods: Annotated[tuple[Method, ...], Field(min_length=1), AfterValidator(once_each)]
    data: Data
    sizes: Sizes
    training: TryOnTraining
    base: Trained
    super: Trained
    final: TrainedOnCrops
    sampling: CascadeSampling

    @model_validator(mode="after")
    def _stages_fit(self) -> Self:
        for part in PARTS:
            stage: Trained = getattr(self, part)
            self.training.check_batch(f"{part}.schedule", stage.schedule)
            if getattr(self.sizes, part) % stage.shape.stride:
                raise ValueError(f"sizes.{part} must be a multiple of fold x 2^(levels - 1), {stage.shape.stride}")
            if bool(stage.shape.attention_levels) == (part == "final"):
                raise ValueError(f"{part}.shape.attention_levels: base and super need some, and final takes none")
        crop, factor = self.final.crop, self.sizes.final // self.sizes.super
        if crop > self.sizes.final or crop % self.final.shape.stride or crop % factor:
            raise ValueError(
                f"final.crop must fit sizes.final, and be a multiple of {self.final.shape.stride} and of {factor}"
            )
        return self
