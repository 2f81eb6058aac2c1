"""Settings for training a network. params.yaml says what each does."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from viewbench.core.settings import Fraction, Settings

Decay = Annotated[float, Field(ge=0, lt=1)]


class StageSettings(Settings):
    steps: NonNegativeInt
    batch: PositiveInt
    accumulate: PositiveInt = 1
    learning_rate: PositiveFloat
    final_rate_share: Fraction = 1.0


class FitSettings(Settings):
    devices: PositiveInt = 1
    nodes: PositiveInt = 1
    strategy: Literal["auto", "ddp", "fsdp"] = "auto"
    precision: Literal["32-true", "bf16-mixed", "16-mixed"] = "32-true"
    compile: bool = False
    optimiser: Literal["adamw", "muon"] = "muon"
    warmup_steps: PositiveInt = 30
    betas: tuple[Decay, Decay] = (0.9, 0.99)
    weight_decay: NonNegativeFloat = 0.01
    label_rate_factor: PositiveFloat = 1.0
    clip_norm: PositiveFloat = 1.0
    ema_decay: Decay = 0.98

    @model_validator(mode="after")
    def _can_be_sharded(self) -> Self:
        if self.strategy == "fsdp" and (self.optimiser == "muon" or self.precision == "16-mixed"):
            raise ValueError("fsdp needs the optimiser adamw, and a precision of 32-true or bf16-mixed")
        return self

    def check_batch(self, name: str, stage: StageSettings) -> None:
        if stage.batch % (parts := self.devices * self.nodes * stage.accumulate):
            raise ValueError(f"{name}.batch must be a multiple of devices x nodes x accumulate, {parts}")


class MultiViewTraining(FitSettings):
    gradient_checkpointing: bool = False
    condition_dropout: Fraction = 0.02
    shared_timestep: bool = True
    mirror: bool = True
    swap_colours: bool = True

    @model_validator(mode="after")
    def _dropout_fits(self) -> Self:
        if 3 * self.condition_dropout >= 1:
            raise ValueError("condition_dropout is the chance of each of three cases, so it must be below 1/3")
        return self


class TrainingPictures(Settings):
    backgrounds: tuple[Fraction, ...] = Field((1.0,), min_length=1)
    masks: bool = False


class TrainingStages(Settings):
    multiview: StageSettings
    switcher: StageSettings
    cross_domain: StageSettings
