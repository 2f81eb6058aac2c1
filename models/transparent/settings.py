"""The sizes of NU-NeRF's networks, and how they are sampled. params.yaml says what each setting does."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from viewbench.core.settings import Settings

Interface = Literal["solid", "thin", "thick"]
Shading = Literal["glass", "opaque", "neus"]


class Networks(Settings):
    encoding: Literal["grid", "mlp"] = "grid"
    radius: float = Field(0.75, gt=0.2, lt=1)
    width: PositiveInt = 64
    depth: PositiveInt = 2
    octaves: PositiveInt = 3
    harmonics: int = Field(4, ge=1, le=5)
    finest: int = Field(64, ge=16)
    background_finest: int = Field(250, ge=16)
    view_octaves: NonNegativeInt = 0
    indirect: bool = False
    skip: bool = True
    shade_samples: bool = False
    coarse_samples: int = Field(32, ge=4)
    samples: int = Field(8, ge=4)
    background_samples: int = Field(12, ge=2)
