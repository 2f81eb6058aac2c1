"""A set of signals. params.yaml says what each setting does."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from viewbench.core.settings import Settings

Kind = Literal["images", "objects", "scenes"]


class SetSettings(Settings):
    kind: Kind
    folder: str | None = Field(None, min_length=1)
    split_by: Literal["id", "name", "folder"] = "id"
    resolution: int = Field(32, ge=8, le=128)
    train: int = Field(400, ge=2)
    test: PositiveInt = 24
    sparse: int = Field(100, ge=4, le=512)

    @property
    def dimensions(self) -> int:
        return 2 if self.kind == "images" else 3

    @property
    def contexts(self) -> tuple[str, str]:
        return "sparse", "half" if self.kind == "images" else "one-sided"

    @model_validator(mode="after")
    def _something_is_hidden(self) -> Self:
        if self.kind == "images" and self.sparse >= self.resolution**2:
            raise ValueError("sparse must be below the number of pixels")
        return self
