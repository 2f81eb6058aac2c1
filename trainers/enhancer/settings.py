"""Settings for training the enhancer. params.yaml says what each does."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat

from viewbench.core.settings import Fraction, Settings
from viewbench.trainers.fit_settings import FitSettings


class Damage(Settings):
    """One round. Each amount is drawn evenly between its two bounds."""

    chance: Fraction
    blur: tuple[NonNegativeFloat, NonNegativeFloat]
    scale: tuple[Annotated[float, Field(ge=0.05, le=2)], Annotated[float, Field(ge=0.05, le=2)]]
    jpeg: tuple[Annotated[int, Field(ge=1, le=100)], Annotated[int, Field(ge=1, le=100)]] | None = None


class Degradation(Settings):
    sharp_share: Fraction = 0.15
    rounds: tuple[Damage, ...] = (Damage(chance=0.5, blur=(0, 0.8), scale=(0.8, 1)),)


class EnhancerTraining(FitSettings):
    gradient_checkpointing: bool = False
    condition_dropout: Fraction = 0.05
