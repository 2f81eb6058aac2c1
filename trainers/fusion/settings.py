"""Settings of NeuS fusion. params.yaml says what each does."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from viewbench.core.settings import Settings, Share

ViewWeights = Annotated[tuple[NonNegativeFloat, ...], Field(min_length=6, max_length=6)]


class LossWeights(Settings):
    colour: NonNegativeFloat = 0.5
    normal: NonNegativeFloat = 1.0
    mask: NonNegativeFloat = 1.0
    eikonal: NonNegativeFloat = 0.1
    sparsity: NonNegativeFloat = 0.1
    smoothness: NonNegativeFloat = 0.1


class KeptShares(Settings):
    colour: Share = 0.9
    normal: Share = 0.95
    mask: Share = 0.995


class NeusSettings(Settings):
    steps: PositiveInt = 600
    rays: PositiveInt = 512
    coarse_samples: int = Field(32, ge=2)
    samples: int = Field(12, ge=2)
    levels: PositiveInt = 6
    coarsest: int = Field(8, ge=2)
    finest: int = Field(96, ge=2)
    table_bits: int = Field(16, ge=4, le=24)
    width: PositiveInt = 32
    learning_rate: PositiveFloat = 0.03
    max_cosine: float = Field(-0.1, ge=-1, le=0)
    view_weights: ViewWeights = (1.0,) * 6
    weights: LossWeights = LossWeights()
    keep: KeptShares = KeptShares()
    grid: int = Field(128, ge=8, le=512)
