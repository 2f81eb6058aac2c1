"""The section `fields` of params.yaml."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from viewbench.core.errors import ViewbenchError, suggest
from viewbench.core.settings import Settings
from viewbench.datasets.signals.settings import SetSettings
from viewbench.pipelines.sections import Name
from viewbench.trainers.fields.settings import Method

Changes = dict[str, Any]


def resolve(defaults: Mapping[str, Any], changes: Mapping[str, Any], dimensions: int, where: str) -> Method:
    method = Method.parse({**defaults, **changes}, "", where)
    try:
        method.check(dimensions)
    except ViewbenchError as error:
        raise ViewbenchError(f"{where}: {error}") from None
    return method


def methods_for(defaults: Changes, methods: Mapping[str, Changes], name: str, dimensions: int) -> dict[str, Method]:
    """A method's `in` holds further changes for the sets that it names, or null to leave one out."""
    found = {}
    for label, changes in methods.items():
        if (own := (changes.get("in") or {}).get(name, {})) is not None:
            common = {key: value for key, value in changes.items() if key != "in"}
            found[label] = resolve(defaults, {**common, **own}, dimensions, f"methods.{label}, on {name}")
    return found


class Single(Settings):
    set: Name
    count: PositiveInt = 2
    resolution: int = Field(64, ge=8, le=2048)
    parameters: int = Field(6000, ge=100)
    steps: PositiveInt = 500
    points: PositiveInt = 1024
    backbones: dict[str, Changes] = Field(min_length=1)
    steps_at_equal_cost: dict[str, PositiveInt]

    def methods(self, dimensions: int) -> dict[str, Method]:
        """Before they are sized."""
        shared = {"steps": self.steps, "points": self.points}
        return {
            name: resolve(shared, {"backbone": name, **changes, "finder": "scratch"}, dimensions, f"backbones.{name}")
            for name, changes in self.backbones.items()
        }

    @model_validator(mode="after")
    def _each_has_its_steps(self) -> Self:
        if odd := self.backbones.keys() ^ self.steps_at_equal_cost.keys():
            raise ValueError(f"backbones and steps_at_equal_cost must list the same names, and differ in {min(odd)}")
        return self


class MethodChanges(Settings):
    """Only checks the shape of `in`."""

    sets: dict[Name, Changes | None]


class Fields(Settings):
    seeds: tuple[NonNegativeInt, ...] = Field(min_length=1)
    validation: bool = False
    sets: dict[Name, SetSettings] = Field(min_length=1)
    defaults: Changes
    methods: dict[Name, Changes] = Field(min_length=1)
    single: dict[Name, Single]

    @model_validator(mode="after")
    def _all_can_be_built(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds: one is listed twice")
        named = {f"single.{name}.set": [each.set] for name, each in self.single.items()}
        try:
            for label, changes in self.methods.items():
                if label in ("pca", "interpolation"):
                    raise ValueError(f"methods.{label}: a baseline has that name")
                where = f"methods.{label}.in"
                named[where] = [*MethodChanges.parse({"sets": changes.get("in") or {}}, "", where).sets]
            for where, names in named.items():
                if unknown := [name for name in names if name not in self.sets]:
                    raise ValueError(f"{where}: '{unknown[0]}' is none of the sets; {suggest(unknown[0], self.sets)}")
            for name, each in self.sets.items():
                methods_for(self.defaults, self.methods, name, each.dimensions)
            for single in self.single.values():
                single.methods(self.sets[single.set].dimensions)
        except ViewbenchError as error:
            raise ValueError(str(error)) from None
        return self
