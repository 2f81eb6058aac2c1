"""How each stage trains. params.yaml says what each setting does."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from viewbench.core.settings import Fraction, Settings
from viewbench.models.transparent.settings import Shading


class Schedule(Settings):
    steps: NonNegativeInt = 1500
    rays: int = Field(1024, ge=16)
    learning_rate: PositiveFloat = 0.01
    sharpness: tuple[PositiveFloat, PositiveFloat | None] = (25, 200)
    hold: Fraction = 0.12
    eikonal: NonNegativeFloat = 0.03
    smoothness: NonNegativeFloat = 0.2
    shading: Shading = "glass"
    grid: int = Field(96, ge=16, le=1024)


class OuterSchedule(Schedule):
    consistency: NonNegativeFloat = 0.5


class InnerSchedule(Schedule):
    steps: NonNegativeInt = 700
    rays: int = Field(512, ge=16)
    sharpness: tuple[PositiveFloat, PositiveFloat | None] = (30, 300)
    smoothness: NonNegativeFloat = 0.003
    hold: Fraction = 0.0
    emptiness: NonNegativeFloat = 0.04
    tilt: PositiveFloat | None = 0.03
    straight: bool = False
    rim: Fraction = 0.01
