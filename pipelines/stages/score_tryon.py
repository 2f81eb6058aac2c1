"""Score every try-on method and baseline."""

from viewbench.core.files import atomic_folder, read_record
from viewbench.eval.benchmarks.common import Entry, ScoringSettings
from viewbench.eval.benchmarks.tryon import score_tryon_methods
from viewbench.eval.results import Result, write_means, write_results
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.tryon.settings import Data


def score_tryon(stage: Stage) -> None:
    scoring, data = stage.settings("scoring", ScoringSettings), stage.settings("tryon.data", Data)
    preset, seeds, methods = map(stage.value, ("preset", "tryon.seeds", "tryon.methods"))
    stage.start(layout.TRYON_DATA / "test", layout.TRYON_DATA / "grid", layout.predictions("tryon"))
    entries = []
    for method in methods:
        for seed in seeds:
            stages = [f"train_tryon@{part}-{method}-{seed}" for part in ("base", "super")] + [
                f"train_tryon_final@{seed}"
            ]
            stages += [f"tryon_{step}@{method}-{seed}" for step in ("levels", "sample")]
            size = read_record((folder := layout.predictions("tryon", method, seed)) / "model.json", "tryon-size")
            entries.append(Entry(Result("tryon", data.name, preset, method, seed, stages, sizes={"all": size}), folder))
    for folder in sorted(layout.predictions("tryon", "baselines").iterdir()):
        for seed in seeds:
            entries.append(
                Entry(Result("tryon", data.name, preset, folder.name, seed, [f"tryon_baselines#{folder.name}"]), folder)
            )
    with atomic_folder(layout.scores("tryon")) as out:
        results = score_tryon_methods(entries, layout.TRYON_DATA, scoring, out / "pictures")
        write_results(out / "results.json", results)
    write_means(layout.REPORTS / "tryon/metrics.json", results, lambda r: f"{r.dataset}.{r.method}")
