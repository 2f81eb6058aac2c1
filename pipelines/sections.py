"""The sections of params.yaml that belong to the pipeline itself."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, StringConstraints, model_validator

from viewbench.core.settings import Settings, read_yaml

# Such names go into stage names, commands and paths.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_+-]*$", max_length=60)]
Label = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f]+$", max_length=100)]


class Compute(Settings):
    accelerator: Literal["cpu", "cuda"] = "cpu"
    threads: PositiveInt = 2


class Machine(Settings):
    workers: PositiveInt | None = None
    checkpoint_seconds: NonNegativeFloat = 60


class Photos(Settings):
    holdout: int = Field(8, ge=2)
    downscale: float = Field(1, ge=1)
    max_width: PositiveInt = 1600
    validation: bool = False


class Outside(Settings):
    folder: str | None = None
    plugin: str | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    label: Label | None = None
    axes: str = "x,y,z"
    scale: float = 1.0

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.folder is None) == (self.plugin is None):
            raise ValueError("give either a folder or a plugin")
        return self


class Report(Settings):
    baselines: tuple[str, ...] = ()


class Tracking(Settings):
    uri: str | None = None
    prefix: str = ""

    @classmethod
    def read(cls, params: Path) -> Self:
        return cls.parse(read_yaml(params).get("tracking", {}), str(params), "tracking")
