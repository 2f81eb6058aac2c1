"""Either mesher, with all that decides its result. It loads torch only when it is called."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array
from viewbench.datasets.sixview import SixViews
from viewbench.models.enhancer.settings import EnhancerSampling
from viewbench.trainers.fusion.cascade.settings import CascadeSettings
from viewbench.trainers.fusion.settings import NeusSettings

if TYPE_CHECKING:
    from viewbench.models.enhancer.enlarging import Enlarger
    from viewbench.trainers.harness import Run

Method = Literal["cascade", "neus"]


@cache
def _enlarger(folder: Path, sampling: EnhancerSampling | None, device: str) -> Enlarger:
    from viewbench.models.enhancer.enlarging import Enlarger

    return Enlarger.load(folder, sampling, device)


@dataclass(frozen=True)
class Mesher:
    method: Method = "cascade"
    cascade: CascadeSettings = field(default_factory=CascadeSettings)
    neus: NeusSettings = field(default_factory=NeusSettings)
    enhancer: Path | None = None  # without one, the cascade ends at its texture
    enhancing: EnhancerSampling | None = None
    seed: int = 0
    threads: int = 1
    accelerator: str = "cpu"

    def __post_init__(self) -> None:
        if self.enhancer is not None and self.method != "cascade":
            raise ViewbenchError("an enhancer serves the cascade alone, and the method is neus")

    def with_steps(self, steps: int | None) -> Self:
        if steps is None:
            return self
        return replace(self, cascade=self.cascade.with_steps(steps), neus=self.neus.model_copy(update={"steps": steps}))

    def run(self, label: str, show_progress: bool = False) -> Run:
        from viewbench.trainers.harness import Run

        return Run(label, self.seed, self.threads, self.accelerator, show_progress=show_progress)

    def enlarger(self) -> Enlarger | None:
        return None if self.enhancer is None else _enlarger(self.enhancer, self.enhancing, self.run("").device.type)

    def __call__(
        self, views: SixViews, label: str = "meshing", picture: Array | None = None, show_progress: bool = False
    ) -> Trimesh:
        """`picture` is the input from which the views were generated, if it is sharper than their front view."""
        if self.method == "neus":
            from viewbench.trainers.fusion.neus import fuse

            return fuse(views, self.neus, self.run(label, show_progress))
        from viewbench.trainers.fusion.cascade.cascade import reconstruct

        return reconstruct(views, self.cascade, self.run(label, show_progress), self.enlarger(), picture)
