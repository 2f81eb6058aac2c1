"""The shape of one stage of the cascade. params.yaml says what each setting does."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from viewbench.core.settings import Fraction, Settings
from viewbench.models.settings import DiffusionSettings

Method = Literal["parallel-unet", "concatenation", "two-networks", "no-pixel-attention"]
Part = Literal["base", "super", "final"]
PARTS: tuple[Part, ...] = ("base", "super", "final")


class StageShape(Settings):
    fold: PositiveInt = 1
    widths: tuple[Annotated[int, Field(ge=4)], ...] = Field(min_length=1)
    blocks: tuple[PositiveInt, ...]
    garment_blocks: tuple[PositiveInt, ...] | None = None
    attention_levels: NonNegativeInt = 0
    head_width: PositiveInt = 64
    embedding: int = Field(512, ge=8, multiple_of=8)
    pose_maps: bool = False
    pixel_attention: Fraction = 0
    shortcuts: bool = False
    augmentation: NonNegativeFloat = 10
    diffusion: DiffusionSettings = DiffusionSettings()

    @model_validator(mode="after")
    def _levels_agree(self) -> Self:
        if {len(self.blocks), len(self.garment_blocks or self.blocks)} != {len(self.widths)}:
            raise ValueError("widths, blocks and garment_blocks need an entry for each level")
        if self.attention_levels > len(self.widths):
            raise ValueError("attention_levels is more than there are levels")
        return self

    @property
    def stride(self) -> int:
        """A picture's side must be a multiple of this."""
        return self.fold << (len(self.widths) - 1)
