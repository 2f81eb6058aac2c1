"""Log what a workspace's files record and the store lacks."""

import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

from viewbench.core.files import digest, write_json
from viewbench.eval.report.sources import Located, read_workspace
from viewbench.eval.report.writing import file_name
from viewbench.eval.results import StageRun, record_path
from viewbench.pipelines.tracking.live import log_stage
from viewbench.pipelines.tracking.store import Store


def _curve_prefix(run: StageRun, seed: int) -> str:
    """Such as "splat/fern/" for "splat@fern-sgs-0": the same for every method and seed."""
    name = run.stage.replace("@", "/").removesuffix(str(seed))[:-1]
    for section, _, variant in (path.rpartition(".") for path in run.params):
        if section in ("splatting.methods", "splatting.starts"):
            name = name.removesuffix(f"-{variant}")
    return f"{name}/"


def _log_result(store: Store, located: Located, scoring: StageRun) -> None:
    """One run for each method and seed. All methods use the same metric keys, so the UI compares them."""
    result, runs = located.result, located.runs
    about = {"method": result.method, "seed": result.seed, "dataset": result.dataset, "preset": result.preset}
    params = {**about, **{path: value for run in runs for path, value in run.params.items()}}
    commit = (runs or [scoring])[-1].commit
    tags = {
        "commit": commit,
        "mlflow.source.git.commit": commit,
        "dvc.stage": ", ".join(run.stage for run in (*runs, scoring))[:5000],
        "uses_truth": str(result.oracle),
        "data_hash": scoring.data,
        "protocol": ", ".join(sorted({score.protocol for score in result.scores})),
    }
    key = digest(params, [asdict(score) for score in result.scores])
    name = f"{result.method}, {result.dataset}, seed {result.seed}"
    run_id, done = store.open(result.benchmark, key, name, tags, params)
    if done:
        return
    costs = (
        {"seconds": sum(run.seconds for run in runs), "peak_bytes": max(run.peak_bytes for run in runs)} if runs else {}
    )
    store.log(run_id, [{**result.means, **costs, **result.sample_counts}])
    for run in runs:
        store.log(run_id, run.curve, _curve_prefix(run, result.seed))
    for curve_name in next(iter(result.curves.values()), {}):
        points = zip(*(curves[curve_name] for curves in result.curves.values() if curve_name in curves), strict=True)
        store.log(run_id, [{"step": at, curve_name: sum(p) / len(p)} for at, p in enumerate(points)], "curves/")
    with tempfile.TemporaryDirectory() as folder:
        write_json(Path(folder, "params.json"), params)
        write_json(Path(folder, "scores.json"), [asdict(score) for score in result.scores])
        for example in result.examples:
            (place := Path(folder, "pictures", file_name(example.name.replace("/", "_")))).mkdir(
                parents=True, exist_ok=True
            )
            for caption, file in ({f"true_{c}": f for c, f in example.truth.items()} | example.panels).items():
                shutil.copyfile(located.pictures / file, place / f"{caption}.jpg")
        store.client.log_artifacts(run_id, folder)
    store.client.set_terminated(run_id)


def sync(store: Store, workspace: Path) -> None:
    for located in read_workspace(workspace, str(workspace)):
        for run in located.runs:
            if run.curve:
                log_stage(store, run, finished=True)
        with store.talking():
            scoring = f"score_{located.pictures.parents[1].name}"  # of outputs/<name>/scores/pictures
            _log_result(store, located, StageRun.read(workspace / record_path(scoring)))
