"""Settings of the cascade. params.yaml says what each does."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from viewbench.core.settings import Settings, Share
from viewbench.trainers.fusion.settings import ViewWeights

Edge = Annotated[float, Field(ge=0.002, le=0.2)]
Start = Literal["hull", "poisson", "sphere"]


class Phase(Settings):
    resolution: int = Field(ge=16, le=2048)
    steps: NonNegativeInt
    edges: tuple[Edge, Edge]
    rates: tuple[PositiveFloat, PositiveFloat]


class CascadeWeights(Settings):
    normal: NonNegativeFloat = 1.0
    mask: NonNegativeFloat = 3.0
    geometry: NonNegativeFloat = 0.02
    laplacian: NonNegativeFloat = 0.05
    expansion: NonNegativeFloat = 0.3


class Refinement(Settings):
    rounds: NonNegativeInt = 1
    feedback: bool = True
    fit: Phase = Phase(resolution=512, steps=15, edges=(0.011, 0.011), rates=(0.05, 0.02))


class CascadeSettings(Settings):
    start: Start = "hull"
    grid: int = Field(128, ge=16, le=384)
    phases: tuple[Phase, ...] = Field(
        (
            Phase(resolution=128, steps=80, edges=(0.04, 0.022), rates=(0.45, 0.2)),
            Phase(resolution=256, steps=40, edges=(0.016, 0.013), rates=(0.15, 0.04)),
        ),
        min_length=1,
    )
    weights: CascadeWeights = CascadeWeights()
    view_weights: ViewWeights = (1.0,) * 6
    geometry_aware: bool = True
    max_cosine: float = Field(-0.1, ge=-1, le=0)
    keep: Share = 0.99
    align_views: bool = True
    texture_size: int = Field(1024, ge=64, le=4096)
    refinement: Refinement = Refinement()

    def with_steps(self, steps: int) -> Self:
        """So many in all, shared among the phases as they are now."""
        total = sum(phase.steps for phase in self.phases)
        phases = tuple(p.model_copy(update={"steps": round(steps * p.steps / total)}) for p in self.phases)
        return self.model_copy(update={"phases": phases})
