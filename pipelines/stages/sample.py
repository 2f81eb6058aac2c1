"""Generate six colour and normal views from the front view of each test object."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from viewbench.core.files import atomic_folder, copy_into, digest
from viewbench.core.images import read_rgba
from viewbench.datasets.sixview import list_view_folders, recorded_camera
from viewbench.models.settings import SamplingSettings
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task, Workers
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import workers_for


@cache
def _generator(source: str, base: str | None, device: str) -> Any:
    from viewbench.models.multiview.generation import Generator

    return Generator.load(source, base, device)


@dataclass(frozen=True)
class Sampler:
    """An object's views depend on the seed and its id, and not on which worker draws them."""

    source: str
    sampling: SamplingSettings
    seed: int
    accelerator: str
    fill: float | Literal["model"] | None = "model"
    base: str | None = None

    def sample(self, truth: Path, item: str, out: Path) -> None:
        from viewbench.trainers.harness import Run

        run = Run(item, self.seed, 1, self.accelerator)
        with run.reproducibly(), atomic_folder(out) as folder:
            generate = _generator(self.source, self.base, run.device.type)
            fill = generate.models[0].settings.fill if self.fill == "model" else self.fill
            picture, camera = read_rgba(truth / f"inputs/{item}.png"), recorded_camera(truth / "views" / item)
            generate(picture, camera, fill, self.sampling, run.generator("sample", item)).write(folder)

    def sample_all(self, truth: Path, workers: Workers, work: Path, out: Path) -> None:
        places = {item: work / digest(item) for item in list_view_folders(truth / "views")}
        tasks = {item: Task(partial(self.sample, truth, item, place), place) for item, place in places.items()}
        workers.finish(tasks, "sampling")
        with atomic_folder(out) as folder:
            for item, place in places.items():
                copy_into(place, folder / item)


def _sample(stage: Stage, seed: str, model: Path, out: Path) -> None:
    sampling, accelerator = stage.settings("multiview.sampling", SamplingSettings), stage.value("compute.accelerator")
    work, sampler = stage.start(model, layout.TRUTH), Sampler(str(model), sampling, int(seed), accelerator)
    sampler.sample_all(layout.TRUTH, workers_for(stage, accelerator == "cuda"), work, out / "views")


def sample(stage: Stage, seed: str) -> None:
    _sample(stage, seed, layout.MODELS / seed / "cross_domain", layout.predictions("image_to_3d", "wonder3d", seed))


def sample_ablation(stage: Stage, name: str, seed: str) -> None:
    model = layout.MODELS / seed / "ablations" / name
    _sample(stage, seed, model, layout.predictions("image_to_3d", "_ablations", name, seed))
