"""Settings of the enhancer. params.yaml says what each does."""

from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from viewbench.core.errors import suggest
from viewbench.core.settings import Settings, Share
from viewbench.geometry.cameras import VIEWS
from viewbench.models.settings import DiffusionSettings, SamplingSettings, UNetSettings

SCALE = 2


class EnhancerSettings(UNetSettings):
    widths: tuple[PositiveInt, ...] = Field((48, 48), min_length=1)
    attention: tuple[bool, ...] = (False, True)
    heads: PositiveInt = 2
    token_width: PositiveInt = 32
    diffusion: DiffusionSettings = DiffusionSettings(snr_scale=1)
    views: tuple[str, ...] = VIEWS
    tile: int = Field(64, ge=16, multiple_of=8)
    detail_gain: PositiveFloat | None = 4.0

    @field_validator("views")
    @classmethod
    def _two_rows(cls, views: tuple[str, ...]) -> tuple[str, ...]:
        for view in views:
            if view not in VIEWS:
                raise ValueError(f"'{view}' is no view; {suggest(view, VIEWS)}")
        if len(set(views)) < len(views) or len(views) not in (2, 4, 6):
            raise ValueError("should list two, four or six different views")
        return views

    @model_validator(mode="after")
    def _tile_fits(self) -> Self:
        if self.tile % (stride := self.fold * 2 ** (len(self.widths) - 1)):
            raise ValueError(f"tile must be a multiple of fold x 2^(levels - 1), {stride}")
        return self


class EnhancerSources(Settings):
    """Each is a folder or a Hugging Face id."""

    stable_diffusion: str | None = Field(None, min_length=1)
    ip_adapter: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.stable_diffusion is None) != (self.ip_adapter is None):
            raise ValueError("give both stable_diffusion and ip_adapter, or neither")
        return self


class EnhancerSampling(SamplingSettings):
    steps: int = Field(2, ge=1, le=1000)
    strength: Share = 1.0
    inversion: Share = 0.5
    control: NonNegativeFloat = 1.0


PUBLISHED_ENHANCING = EnhancerSampling(steps=50, guidance=3, strength=0.2, inversion=0.1)
