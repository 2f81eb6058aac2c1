"""What a neural field is made of. params.yaml says what each setting does."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from viewbench.core.errors import ViewbenchError
from viewbench.core.settings import Settings

Backbone = Literal["relu", "positional", "fourier", "siren", "dense", "hash", "triplane"]
Finder = Literal["encoder", "auto-decoder", "hybrid", "maml", "reptile", "scratch"]
Extent = Literal["global", "local"]
Injection = Literal["concatenation", "film", "hypernetwork", "attention"]
WITHOUT_CODE = ("maml", "reptile", "scratch")


class FieldSettings(Settings):
    backbone: Backbone = "positional"
    width: PositiveInt = 64
    depth: int = Field(3, ge=2, le=32)
    octaves: int = Field(3, ge=1, le=16)
    fourier_scale: PositiveFloat = 1.0
    omega: PositiveFloat = 30.0
    grid: int = Field(16, ge=2, le=4096)
    features: PositiveInt = 4
    levels: int = Field(6, ge=1, le=32)
    table_bits: int = Field(10, ge=2, le=24)

    finder: Finder = "scratch"
    extent: Extent | None = None
    injection: Injection | None = None
    code_size: PositiveInt = 256
    cells: int = Field(4, ge=2, le=32)
    tokens: PositiveInt = 8
    hyper_width: PositiveInt = 32

    @property
    def has_code(self) -> bool:
        return self.finder not in WITHOUT_CODE

    @model_validator(mode="after")
    def _code_is_described(self) -> Self:
        for name, choices in (("extent", "global or local"), ("injection", "such as film")):
            if (value := getattr(self, name)) is None and self.has_code:
                raise ValueError(f"the finder {self.finder} needs an {name}, {choices}")
            if value is not None and not self.has_code:
                raise ValueError(f"the finder {self.finder} has no code, so it takes no {name} ({value})")
        return self

    def code_shape(self, dimensions: int) -> tuple[int, int]:
        """Parts x channels. The parts are the grid's cells, attention's tokens, or the whole."""
        parts = (
            self.cells**dimensions if self.extent == "local" else self.tokens if self.injection == "attention" else 1
        )
        return parts, self.code_size // parts

    def check(self, dimensions: int) -> None:
        """Refuse what cannot be built for a signal of so many dimensions."""
        if self.backbone == "triplane" and dimensions != 3:
            raise ViewbenchError("the backbone triplane is for shapes; on images it would be the backbone dense")
        if self.has_code and self.code_size % (parts := self.code_shape(dimensions)[0]):
            what = f"cells of the extent local in {dimensions}D" if self.extent == "local" else "tokens of attention"
            raise ViewbenchError(f"a code_size of {self.code_size} cannot be shared among the {parts} {what}")
