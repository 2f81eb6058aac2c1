"""The sections of params.yaml that belong to the pipeline itself."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from viewbench.core.settings import Settings, read_yaml

# Such names go into stage names, commands and paths.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_+-]*$", max_length=60)]
Label = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f]+$", max_length=100)]
Changes = dict[str, Any]  # to some defaults


def once_each[T](values: tuple[T, ...]) -> tuple[T, ...]:
    if len(set(values)) < len(values):
        raise ValueError("one is listed twice")
    return values


Seeds = Annotated[tuple[NonNegativeInt, ...], Field(min_length=1), AfterValidator(once_each)]


class Compute(Settings):
    accelerator: Literal["cpu", "cuda"] = "cpu"
    threads: PositiveInt = 2


SbatchOptions = dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z_-]*$")], Label | int | Literal[True]]


class Slurm(Settings):
    jobs: NonNegativeInt = 0
    cpus: PositiveInt = 8
    minutes: PositiveInt = 1440
    grace_seconds: PositiveInt = 300
    options: SbatchOptions = Field(default_factory=dict)
    gpu_options: SbatchOptions = Field(default_factory=dict)

    @model_validator(mode="after")
    def _time_to_work(self) -> Self:
        # SLURM may send its warning a minute early.
        if 60 * self.minutes <= self.grace_seconds + 60:
            raise ValueError("minutes must be more than a minute longer than grace_seconds")
        return self


class Machine(Settings):
    workers: PositiveInt | None = None
    checkpoint_seconds: NonNegativeFloat = 60
    cache: str | None = Field(None, min_length=1)
    offline: bool = False
    slurm: Slurm = Slurm()

    @classmethod
    def read(cls, params: Path) -> Self:
        return cls.parse(read_yaml(params).get("machine", {}), str(params), "machine")

    @property
    def objaverse(self) -> Path:
        """Without a cache of its own, where the `objaverse` package keeps its downloads."""
        return Path(f"{self.cache}/objaverse" if self.cache else "~/.objaverse/hf-objaverse-v1").expanduser()

    def use_cache(self) -> None:
        """Call this before importing huggingface_hub, which reads its settings once."""
        if self.cache is not None:
            cache = Path(self.cache).expanduser().resolve()
            os.environ.update(HF_HUB_CACHE=str(cache / "hub"), TORCH_HOME=str(cache / "torch"))
            os.environ.update(VIEWBENCH_BLENDER=str(cache / "blender"), UV_PYTHON_INSTALL_DIR=str(cache / "python"))
        if self.offline:
            os.environ["HF_HUB_OFFLINE"] = "1"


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
