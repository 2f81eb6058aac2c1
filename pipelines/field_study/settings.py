"""The section `fields` of params.yaml."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, PositiveInt, model_validator

from viewbench.core.errors import ViewbenchError, suggest
from viewbench.core.settings import Settings
from viewbench.datasets.signals.settings import SetSettings
from viewbench.pipelines.sections import Changes, Name, Seeds
from viewbench.trainers.fields.settings import Method

MOST_VOXELS = 256  # a side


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
        for name, changes in self.backbones.items():
            if shared := changes.keys() & {"steps", "points", "finder"}:
                raise ValueError(f"backbones.{name}: may not set {min(shared)}, which is equal for all")
        return self


class Fields(Settings):
    seeds: Seeds
    validation: bool
    sets: dict[Name, SetSettings] = Field(min_length=1)
    defaults: Changes
    methods: dict[Name, Changes] = Field(min_length=1)
    single: dict[Name, Single]

    @model_validator(mode="after")
    def _all_can_be_built(self) -> Self:
        named = {f"single.{name}.set": [each.set] for name, each in self.single.items()}
        try:
            Method.parse(self.defaults, "", "defaults")
            for label, changes in self.methods.items():
                if "finder" not in {**self.defaults, **changes}:
                    raise ValueError(f"methods.{label}: has no finder")
                if label in ("pca", "interpolation"):
                    raise ValueError(f"methods.{label}: a baseline has that name")
                sets = changes.get("in") or {}
                if not isinstance(sets, dict) or not all(isinstance(each, dict | None) for each in sets.values()):
                    raise ValueError(f"methods.{label}.in: should map a set's name to its changes, or to null")
                named[f"methods.{label}.in"] = [*map(str, sets)]
            for where, names in named.items():
                if unknown := [name for name in names if name not in self.sets]:
                    raise ValueError(f"{where}: '{unknown[0]}' is none of the sets; {suggest(unknown[0], self.sets)}")
            for name, each in self.sets.items():
                methods_for(self.defaults, self.methods, name, each.dimensions)
            for name, single in self.single.items():
                if self.sets[single.set].dimensions == 3 and single.resolution > MOST_VOXELS:
                    raise ValueError(f"single.{name}.resolution: a shape takes at most {MOST_VOXELS}")
                single.methods(self.sets[single.set].dimensions)
        except ViewbenchError as error:
            raise ValueError(str(error)) from None
        return self
