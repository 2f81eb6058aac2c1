"""Settings of the splatting trainers. params.yaml says what each does. Times are shares of `steps`."""

from typing import Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from viewbench.core.settings import Fraction, Settings, Share


class Rates(Settings):
    position: PositiveFloat = 1.6e-3
    final_position: PositiveFloat = 3e-5
    base_colour: PositiveFloat = 1e-2
    view_colour: PositiveFloat = 2.5e-4
    opacity: PositiveFloat = 5e-2
    scale: PositiveFloat = 1e-2
    rotation: PositiveFloat = 2e-3


class Densification(Settings):
    start: Fraction = 0.05
    stop: Fraction = 0.5
    rounds: NonNegativeInt = 18
    gradient: PositiveFloat = 2e-4
    split_size: PositiveFloat = 0.01
    min_opacity: Fraction = 0.005
    opacity_resets: NonNegativeInt = 0
    max_splats: PositiveInt = 80_000

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start > self.stop:
            raise ValueError("start is after stop")
        return self


class SplatSettings(Settings):
    steps: PositiveInt = 2000
    sh_degree: int = Field(3, ge=0, le=3)
    sh_interval: Share = 0.15
    half_size_until: Fraction = 0.3
    ssim_weight: Fraction = 0.2
    rates: Rates = Rates()
    densify: Densification = Densification()


class VariationalSettings(Settings):
    start: Fraction = 0.8
    sh_degree: int = Field(1, ge=0, le=3)
    prior_deviation: PositiveFloat = 0.01
    rate: PositiveFloat = 1e-4
    draws: int = Field(8, ge=2)
    test_draws: int = Field(32, ge=2)
    kl_weight: NonNegativeFloat = 1e-3
    ause_weight: NonNegativeFloat = 5.0


class MethodSettings(Settings):
    variational: VariationalSettings | None = None
