"""Settings of the comparison of meshers. params.yaml says what each does."""

from typing import Literal, get_args

from pydantic import Field, NonNegativeInt, field_validator

from viewbench.core.settings import Settings
from viewbench.datasets.corruption import Corruption

Condition = Literal["true", "corrupted", "generated", "enlarged"]
Method = Literal["hull", "neus", "initial", "coarse", "textured", "refined"]
Ablation = Literal["no-geometry-weight", "no-outlier-dropping", "no-alignment", "poisson-start"]
ABLATIONS: dict[Ablation, dict[str, object]] = {
    "no-geometry-weight": {"geometry_aware": False},
    "no-outlier-dropping": {"keep": 1.0},
    "no-alignment": {"align_views": False},
    "poisson-start": {"start": "poisson"},
}


class Study(Settings):
    objects: NonNegativeInt | None = None
    resolution: int = Field(256, ge=16, le=1024)
    views: tuple[Condition, ...] = Field(get_args(Condition), min_length=1)
    methods: tuple[Method, ...] = get_args(Method)
    corruption: Corruption = Corruption()
    ablations: tuple[Ablation, ...] = ("no-geometry-weight", "no-outlier-dropping")

    @field_validator("views", mode="before")
    @classmethod
    def _unquoted(cls, views: object) -> object:
        return ["true" if each is True else each for each in views] if isinstance(views, list) else views

    @field_validator("views", "methods", "ablations")
    @classmethod
    def _each_once[T](cls, names: tuple[T, ...]) -> tuple[T, ...]:
        return tuple(dict.fromkeys(names))
