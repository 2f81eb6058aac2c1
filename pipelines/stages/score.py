"""Score every method of a benchmark, for every seed."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

from viewbench.core.files import atomic_folder, digest, write_json
from viewbench.datasets.renderings import of_split, read_index
from viewbench.eval.benchmarks import image_to_3d, meshers, splatting
from viewbench.eval.benchmarks.common import Entry, ScoringSettings
from viewbench.eval.meshes.alignment import Frame
from viewbench.eval.results import Result, write_results
from viewbench.pipelines import layout
from viewbench.pipelines.sections import Outside
from viewbench.pipelines.stages.context import Stage
from viewbench.trainers.multiview.ablations import SHARED


def _outside(stage: Stage, benchmark: str, result: Callable[..., Result], seed: int) -> Iterator[Entry]:
    for name, fields in stage.value(f"outside.{benchmark}").items():
        method = Outside.parse(fields, str(layout.PARAMS))
        # The time to copy a folder says nothing of what its method cost.
        stages = [f"outside_{benchmark}@{name}-{seed}"] if method.plugin else []
        folder, frame = (
            layout.predictions(benchmark, "_outside", name, seed),
            Frame(axes=method.axes, scale=method.scale),
        )
        origin = {"origin": digest(str(Path(method.folder).expanduser().resolve()))} if method.folder else {}
        yield Entry(result(method.label or name, seed, stages, **origin), folder, frame)


def _score(benchmark: str, entries: list[Entry], score: Callable[[Path], None]) -> None:
    with atomic_folder(layout.scores(benchmark)) as out:
        score(out / "pictures")
        write_results(out / "results.json", [entry.result for entry in entries])
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        for metric, mean in (entry.result.means | entry.result.sample_counts).items():
            values[entry.result.method][metric].append(mean)
    means = {
        method: {metric: round(fmean(seeds), 6) for metric, seeds in own.items()} for method, own in values.items()
    }
    write_json(layout.REPORTS / benchmark / "metrics.json", means)


def score_image_to_3d(stage: Stage) -> None:
    settings, folder = stage.settings("scoring", ScoringSettings), partial(layout.predictions, "image_to_3d")
    dataset, renderings = read_index(layout.SPLIT)
    training = digest([(each.id, each.key) for each in of_split(renderings, "train")])
    ablations, stages = stage.value("multiview.ablations"), ["train_multiview", "train_switcher", "train_cross_domain"]
    result, entries = partial(Result, "image_to_3d", dataset, stage.value("preset"), origin=training), []
    for seed in stage.value("seeds"):
        views = [f"{kind}@{seed}" for kind in (*stages, "sample")]
        entries += [
            Entry(
                result("wonder3d", seed, [*views, f"train_enhancer@{seed}", f"mesh@{seed}"]), folder("wonder3d", seed)
            ),
            *_outside(stage, "image_to_3d", result, seed),
            Entry(result("hull (wonder3d)", seed, [*views, f"hull@{seed}"]), folder("hull", seed)),
            # These draw nothing at random, so they are the same for every seed.
            Entry(result("nearest", seed, ["nearest"]), folder("nearest")),
            Entry(result("mean", seed, ["mean"]), folder("mean")),
            Entry(result("hull (true views)", seed, ["true_hull"], oracle=True), folder("true_hull")),
            Entry(result("true views", seed, [], oracle=True), layout.TRUTH),
        ]
        for name in ablations:
            own = [*views[: len(SHARED[name])], f"train_ablation@{name}-{seed}", f"sample_ablation@{name}-{seed}"]
            entries.append(Entry(result(name, seed, own, ablation_of="wonder3d"), folder("_ablations", name, seed)))
    stage.start(layout.TRUTH)
    _score("image_to_3d", entries, partial(image_to_3d.score, entries, layout.TRUTH, settings))


def score_meshers(stage: Stage) -> None:
    settings, folder = stage.settings("scoring", ScoringSettings), layout.predictions("meshers")
    result = partial(Result, preset=stage.value("preset"), seed=stage.value("seeds")[0])
    stage.start(folder)
    with atomic_folder(layout.scores("meshers")) as out:
        results = meshers.score(folder, read_index(layout.SPLIT)[0], result, settings, out / "pictures")
        write_results(out / "results.json", results)


def score_splatting(stage: Stage) -> None:
    settings, folder = stage.settings("scoring", ScoringSettings), partial(layout.predictions, "splatting")
    result, entries = partial(Result, "splatting", stage.value("splatting.dataset"), stage.value("preset")), []
    truths = {name: layout.SCENES / name / "truth" for name in stage.value("splatting.scenes")}
    for seed in stage.value("seeds"):
        for method, fields in stage.value("splatting.methods").items():
            start = fields["start"]
            stages = [
                s for scene in truths for s in (f"splat_start@{scene}-{start}-{seed}", f"splat@{scene}-{method}-{seed}")
            ]
            entries.append(Entry(result(method, seed, stages), folder(method, seed)))
        entries += [
            *_outside(stage, "splatting", result, seed),
            Entry(result("nearest photo", seed, []), folder("_nearest")),
        ]
    stage.start(*truths.values())
    _score("splatting", entries, partial(splatting.score, entries, truths, settings))
