"""Typed, frozen settings, and messages for the mistakes that people make in them."""

from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML

from viewbench.core.errors import ViewbenchError, reading, suggest

Fraction = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(gt=0, le=1)]

PLAIN_WORDS = {
    "tuple_type": "should be a list, in [brackets]",
    "dict_type": "should be a mapping, or {} for none",
    "model_type": "should be a mapping, or {} for the defaults",
    "string_pattern_mismatch": "holds a character that it may not; a key takes letters, digits, _, + and -",
}


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown setting '{key}'; {suggest(str(key), cls.model_fields)}")
        return values

    @classmethod
    def parse(cls, values: object, source: str, section: str = "") -> Self:
        """Validate values from the user. `source` and `section` say in a message where they stood."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(str(part) for part in (section, *first["loc"]) if part not in ("", "[key]"))
            cause = first["msg"].removeprefix("Value error, ")
            cause = PLAIN_WORDS.get(first["type"], cause)
            if first["type"] not in ("value_error", "missing"):
                cause = f"{cause[0].lower()}{cause[1:]} (got {first['input']!r})"
            raise ViewbenchError(": ".join(filter(None, (source, where, cause)))) from None


@lru_cache(8)
def _parse_yaml(content: bytes) -> object:
    return YAML(typ="safe", pure=True).load(content)


def read_yaml(path: Path) -> dict[str, Any]:
    """Read YAML 1.2, as DVC does: `1e-3` is a number and `no` is a word."""
    with reading(path, "YAML"):
        values = deepcopy(_parse_yaml(path.read_bytes()))
    if not isinstance(values, dict):
        raise ViewbenchError(f"{path}: should hold a mapping of settings")
    return values
