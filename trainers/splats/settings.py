"""Settings of the splatting trainers. params.yaml says what each does. Times are shares of `steps`."""

from typing import Annotated, Literal, Self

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
    stop: Fraction = 0.7
    rounds: NonNegativeInt = 18
    gradient: PositiveFloat = 2e-4
    split_size: PositiveFloat = 0.01
    min_opacity: Fraction = 0.005
    opacity_resets: NonNegativeInt = 0
    max_splats: int = Field(80_000, ge=4)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start > self.stop:
            raise ValueError("start is after stop")
        return self


class SplatSettings(Settings):
    steps: PositiveInt = 2000
    sh_interval: Share = 0.15
    half_size_until: Fraction = 0.5
    ssim_weight: Fraction = 0.2
    rates: Rates = Rates()
    densify: Densification = Densification()


class Start(Settings):
    """A run of plain 3DGS, from which methods start."""

    sh_degree: int = Field(3, ge=0, le=3)
    stop: Share = 1.0


class Method(Settings):
    kind: str
    start: str = "full"


class PlainSettings(Method):
    kind: Literal["3dgs"] = "3dgs"


class EnsembleSettings(Method):
    kind: Literal["ensemble"] = "ensemble"
    members: int = Field(3, ge=2)


class VariationalSettings(Method):
    kind: Literal["sgs"] = "sgs"
    start: str = "sgs"
    share: PositiveFloat = 0.1
    sh_degree: int = Field(1, ge=0, le=3)
    prior_deviation: PositiveFloat = 0.1
    rate: PositiveFloat = 3e-3
    draws: int = Field(8, ge=2)
    test_draws: int = Field(32, ge=2)
    kl_weight: NonNegativeFloat = 1e-3
    ause_weight: NonNegativeFloat = 5.0


class PriorDeviations(Settings):
    colour: PositiveFloat = 0.05
    position: NonNegativeFloat = 0.3
    opacity: NonNegativeFloat = 0.1


class LikelihoodSettings(Method):
    kind: Literal["sgs+"] = "sgs+"
    share: PositiveFloat = 0.1
    prior: PriorDeviations = PriorDeviations()
    rate: PositiveFloat = 0.1
    by_place: NonNegativeFloat = 1.0
    kl_weight: NonNegativeFloat = 0.3
    few_views: NonNegativeFloat = 20
    unseen: NonNegativeFloat = 0.3
    angle: float = Field(30, gt=0, le=180)


AnyMethod = Annotated[
    PlainSettings | VariationalSettings | LikelihoodSettings | EnsembleSettings, Field(discriminator="kind")
]

_RESIDUAL = LikelihoodSettings(prior=PriorDeviations(position=0, opacity=0), by_place=0, kl_weight=0)
STARTS = {"full": Start(), "sgs": Start(sh_degree=1, stop=0.9)}
METHODS: dict[str, Method] = {
    "3dgs": PlainSettings(),
    "sgs+": LikelihoodSettings(),
    "sgs": VariationalSettings(),
    "sgs-no-ause": VariationalSettings(ause_weight=0),
    "sgs-no-kl": VariationalSettings(kl_weight=0),
    "ensemble": EnsembleSettings(),
    "residual": _RESIDUAL.model_copy(update={"few_views": 0, "unseen": 0}),
    "residual-counted": _RESIDUAL,
}
KINDS = {method.kind: type(method) for method in METHODS.values()}
