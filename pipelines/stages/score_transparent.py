"""Score every method on every transparent scene."""

from viewbench.core.files import atomic_folder, read_json
from viewbench.eval.benchmarks.common import Entry, ScoringSettings
from viewbench.eval.benchmarks.transparent import score_scene
from viewbench.eval.results import Result, write_means, write_results
from viewbench.pipelines import layout
from viewbench.pipelines.curves import CURVE
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.transparent.settings import InnerMethod, Transparent


def score_transparent(stage: Stage) -> None:
    settings, preset = stage.settings("transparent", Transparent), stage.value("preset")
    scoring, inner = stage.settings("scoring", ScoringSettings), settings.inner.resolved(InnerMethod, "inner")
    stage.start(layout.TRANSPARENT_SCENES, layout.predictions("transparent"))
    results: dict[tuple[str, str, int], Result] = {}

    def entry(scene: str, method: str, seed: int) -> Entry:
        dataset, own = "generated" if settings.scenes[scene].generate else "captures", inner.get(method)
        blank = Result("transparent", dataset, preset, method, seed, [], oracle=bool(own and own.true_shell))
        result = results.setdefault((dataset, method, seed), blank)
        if own is None and method not in settings.outer.methods:
            return Entry(result, layout.TRANSPARENT_SCENES / scene / "nearest")
        result.stages.append(f"transparent_outer@{scene}#{own.outer if own else method}/{seed}")
        result.stages.extend([f"transparent_inner@{scene}#{method}/{seed}"] * bool(own))
        folder = layout.predictions("transparent", "inner" if own else "outer", scene, method, seed)
        if curve := read_json(folder / CURVE):
            result.curves[scene] = {"training_loss": curve}
        return Entry(result, folder)

    with atomic_folder(layout.scores("transparent")) as out:
        for scene, source in settings.scenes.items():
            left_out = {name for name, each in inner.items() if each.true_shell and not source.generate}
            methods = [
                m for m in dict.fromkeys([*inner, *settings.outer.methods, "nearest photo"]) if m not in left_out
            ]
            entries = [entry(scene, method, seed) for method in methods for seed in settings.seeds]
            score_scene(entries, scene, layout.TRANSPARENT_SCENES / scene / "truth", scoring, out / "pictures")
        write_results(out / "results.json", [*results.values()])
    write_means(layout.REPORTS / "transparent/metrics.json", results.values(), lambda r: f"{r.dataset}.{r.method}")
