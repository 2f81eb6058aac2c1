"""Put a try-on cascade together, and sample it."""

from functools import cache, partial
from itertools import batched
from pathlib import Path

from viewbench.core.files import atomic_folder, copy_into, link_tree, write_json, write_record
from viewbench.core.images import write_image
from viewbench.datasets.tryon.prepared import Listed, PairFolder
from viewbench.models.tryon.cascade import Cascade, Sampling
from viewbench.models.tryon.settings import PARTS
from viewbench.models.tryon.stage import TryOnStage
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.running import start_run
from viewbench.pipelines.stages.spreading import workers_for
from viewbench.pipelines.tryon.settings import CascadeSampling
from viewbench.trainers.harness import Run, without_denormals

_load, _open = cache(Cascade.load), cache(PairFolder)  # in the workers


@without_denormals()
def tryon_levels(stage: Stage, method: str, seed: str) -> None:
    from viewbench.trainers.tryon.levels import search_levels

    settings, own = stage.settings("tryon.sampling", CascadeSampling), layout.TRYON_MODELS / method / seed
    files = {part: own / f"{part}.safetensors" for part in PARTS} | {
        "final": layout.TRYON_MODELS / f"final/{seed}.safetensors"
    }
    run = start_run(stage, seed, layout.TRYON_DATA / "validation", *files.values())
    pairs = PairFolder(layout.TRYON_DATA / "validation")
    sampling = {part: Sampling(**getattr(settings, part).model_dump()) for part in PARTS}
    with run.reproducibly():
        cascade = Cascade({part: TryOnStage.load(files[part]).to(run.device) for part in PARTS}, sampling, run.device)
        known = {each.id: pairs.pair(each) for each in pairs.listed}
        cascade, scores = search_levels(cascade, known, settings.levels, settings.batch, run.seed)
    with atomic_folder(own / "cascade") as out:
        for part, file in files.items():
            link_tree(file, out / f"{part}.safetensors")
        cascade.write_sampling(out, scores)


@without_denormals()
def _sample(model: Path, split: str, items: tuple[Listed, ...], run: Run, out: Path) -> None:
    cascade, pairs = _load(model, run.device), {each.id: _open(layout.TRYON_DATA / split).pair(each) for each in items}
    with run.reproducibly(), atomic_folder(out) as folder:
        for name, picture in zip(pairs, cascade(pairs, run.seed), strict=True):
            write_image(folder / split / f"{name}.png", picture)
        if split == "grid" and (places := cascade.correspondences(pairs, run.seed)) is not None:
            for name, each in zip(pairs, places, strict=True):
                write_json(folder / "attention" / f"{name}.json", each.tolist())


def tryon_sample(stage: Stage, method: str, seed: str) -> None:
    batch = stage.value("tryon.sampling.batch")
    run = Run(seed=int(seed), accelerator=stage.value("compute.accelerator"))
    model = layout.TRYON_MODELS / method / seed / "cascade"
    work, tasks = stage.start(model, layout.TRYON_DATA / "test", layout.TRYON_DATA / "grid"), {}
    for split in ("test", "grid"):
        for number, items in enumerate(batched(PairFolder(layout.TRYON_DATA / split).listed, batch, strict=False)):
            part = work / f"{split}-{number}"
            tasks[part.name] = Task(partial(_sample, model, split, items, run, part), part)
    workers_for(stage, run.accelerator == "cuda").finish(tasks, stage.name)
    with atomic_folder(layout.predictions("tryon", method, seed)) as out:
        for name in tasks:
            copy_into(work / name, out)
        count = sum(
            each.numel() for own in Cascade.load(model, Run().device).stages.values() for each in own.parameters()
        )
        write_record(out / "model.json", "tryon-size", {"parameters": count})
