"""Settings of the diffusion core and the multi-view network. params.yaml says what each does."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from viewbench.core.settings import Fraction, Settings


class DiffusionSettings(Settings):
    schedule: Literal["cosine", "stable_diffusion"] = "cosine"
    snr_scale: PositiveFloat = 0.005
    scale_input: bool = True
    prediction: Literal["sample", "epsilon", "v_prediction"] = "sample"
    min_snr: PositiveFloat | None = None


class SamplingSettings(Settings):
    steps: int = Field(4, ge=1, le=1000)
    guidance: NonNegativeFloat = 1.0
    eta: Fraction = 0.0

    @field_validator("steps")
    @classmethod
    def _even_strides(cls, steps: int) -> int:
        # diffusers' DDIM step assumes a whole stride. With any other it would denoise to the wrong level.
        if 1000 % steps:
            raise ValueError(f"{steps} does not divide the 1000 training timesteps; try 5, 10, 20, 25 or 50")
        return steps


class MultiViewSettings(Settings):
    resolution: int = Field(64, ge=8, multiple_of=8)
    fold: PositiveInt = 4
    widths: tuple[PositiveInt, ...] = Field((64, 64, 64), min_length=1)
    attention: tuple[bool, ...] = (False, True, True)
    layers: PositiveInt = 1
    heads: PositiveInt = 4
    norm_groups: PositiveInt = 8
    token_width: PositiveInt = 64
    mirror_far_views: bool = True
    diffusion: DiffusionSettings = DiffusionSettings()

    @property
    def crop(self) -> int:
        """An object lies within 0.5 of the origin, so the middle 3/4 of a 1.35-wide picture holds all of it."""
        return self.resolution * 3 // 4

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        if len(self.attention) != len(self.widths):
            raise ValueError("attention needs one true or false for each of the widths")
        if any(width % self.heads or width % self.norm_groups for width in self.widths):
            raise ValueError("each of the widths must be a multiple of heads and of norm_groups")
        if self.crop % (stride := self.fold * 2 ** (len(self.widths) - 1)):
            raise ValueError(
                f"3/4 of the resolution, {self.crop}, must be a multiple of fold x 2^(levels - 1), {stride}"
            )
        return self
