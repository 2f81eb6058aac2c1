"""The section `transparent` of params.yaml."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from viewbench.core.errors import ViewbenchError, suggest
from viewbench.core.settings import Settings
from viewbench.datasets.transparent.scenes import Kind, Rendering
from viewbench.models.transparent.settings import Networks
from viewbench.pipelines.sections import Changes, Name, Seeds
from viewbench.trainers.transparent.settings import InnerSchedule, OuterSchedule


class Source(Settings):
    generate: Kind | None = None
    folder: str | None = Field(None, min_length=1)
    interface: Literal["solid", "thin", "thick"]
    width: int = Field(256, ge=16)
    centre: tuple[float, float, float] | None = None
    radius: PositiveFloat | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.generate is None) == (self.folder is None):
            raise ValueError("give either generate or folder")
        return self


class InnerMethod(InnerSchedule):
    outer: Name
    true_shell: bool = False
    relight: bool = False


class Variants(Settings):
    defaults: Changes
    methods: dict[Name, Changes]

    def resolved[S: Settings](self, kind: type[S], where: str) -> dict[str, S]:
        return {
            name: kind.parse(self.defaults | changes, "", f"{where}.methods.{name}")
            for name, changes in self.methods.items()
        }


class Transparent(Settings):
    seeds: Seeds
    scenes: dict[Name, Source] = Field(min_length=1)
    rendering: Rendering
    networks: Networks
    outer: Variants
    inner: Variants

    @model_validator(mode="after")
    def _methods_can_run(self) -> Self:
        try:
            OuterSchedule.parse(self.outer.defaults, "", "outer.defaults")
            InnerSchedule.parse(self.inner.defaults, "", "inner.defaults")
            outer, inner = self.outer.resolved(OuterSchedule, "outer"), self.inner.resolved(InnerMethod, "inner")
        except ViewbenchError as error:
            raise ValueError(str(error)) from None
        if not outer:
            raise ValueError("outer.methods: is empty")
        for name, method in inner.items():
            if method.outer not in outer:
                raise ValueError(
                    f"inner.methods.{name}.outer: is none of outer.methods; {suggest(method.outer, outer)}"
                )
        return self
