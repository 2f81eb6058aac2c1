"""viewbench submit

Each stage that is out of date becomes a SLURM job, which runs it without DVC or MLflow, since both keep SQLite files.
It leaves its outs in its work folder, under the hash of all that decided them. The last job is a plain `dvc repro`,
whose stages find those. So DVC never records a result under settings that did not make it.
"""

import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

from viewbench.core.errors import ViewbenchError, some
from viewbench.core.files import read_json, write_json
from viewbench.eval.results import record_path
from viewbench.pipelines import layout, slurm
from viewbench.pipelines.params import Params, read_params
from viewbench.pipelines.slurm import Command, Resources
from viewbench.trainers.multiview.ablations import SHARED

LOGS = Path("work/slurm")
SUBMITTED = LOGS / "submitted.json"
IN_THE_LAST_JOB = ("fingerprint", "score_", "report")
PROGRAMS = Path(sys.executable).parent


def _resources(kind: str, params: Params) -> Resources:
    sections = {"enhancer": params.enhancer.training, "tryon": params.tryon.training}
    training = next((each for word, each in sections.items() if word in kind), params.multiview.training)
    cuda = params.compute.accelerator == "cuda"
    if kind.startswith("train"):
        cpus = max(1, params.compute.threads // training.devices)
        return Resources(training.devices * cuda, training.devices, training.nodes, cpus)
    if kind.startswith(("splat", "tryon_levels")):
        return Resources(int(cuda), cpus=params.compute.threads)
    if kind in ("field_signals", "transparent_scene", "tryon_baselines"):
        return Resources(0)
    cuda = cuda and kind not in ("field_data", "tryon_data")
    gpu = (
        dict.fromkeys(("encode", "sample", "mesh", "compare", "field", "transparent", "tryon"), cuda)
        | {"render": params.render.device == "gpu"}
    ).get(kind.split("_")[0])
    if gpu is not None and params.machine.slurm.jobs:  # it only waits for its array
        return Resources(cpus=1)
    return Resources(int(bool(gpu) or (cuda and kind.startswith("outside"))))


def _waits_for(stage: Any, graph: Any) -> list[Any]:
    """dvc.yaml has all ablations depend on two stages, of which most read fewer."""
    kind, *names = shlex.split(stage.cmd)[2:]
    unread = ["train_multiview", "train_switcher"][len(SHARED[names[0]]) :] if kind == "train_ablation" else []
    return [each for each in graph.successors(stage) if each.name.partition("@")[0] not in unread]


def _from_run_cache(stage: Any) -> bool:
    """Check out what DVC has of an earlier run with these settings and inputs, as `dvc repro` would."""
    from dvc.stage.cache import RunCacheNotFoundError

    if any(out.exists and out.changed() for out in stage.outs):
        return False
    try:
        stage.repo.stage_cache.restore(stage)
    except RunCacheNotFoundError:
        return False
    return True


def _out_of_date(targets: list[str], dry_run: bool) -> dict[Any, list[Any]]:
    """In order, each with those of them that it waits for."""
    import networkx
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    fingerprints = subprocess.run([PROGRAMS / "viewbench", "stage", "fingerprint"], capture_output=True, text=True)
    if fingerprints.returncode:
        raise ViewbenchError(fingerprints.stderr.strip().rpartition("error: ")[2])
    try:
        with Repo() as repo:
            graph, stale = repo.index.graph, dict[Any, list[Any]]()
            chosen = [stage for target in targets or ["dvc.yaml"] for stage in repo.stage.collect(target)]
            needed = {each for stage in chosen for each in (stage, *networkx.descendants(graph, stage))}
            for stage in reversed(list(networkx.topological_sort(graph))):
                if stage not in needed or stage.frozen or stage.name.startswith(IN_THE_LAST_JOB):
                    continue
                if not stage.cmd.startswith("viewbench stage "):
                    raise ViewbenchError(
                        f"dvc.yaml: {stage.name} is no viewbench stage; name targets that leave it out"
                    )
                with repo.lock:
                    waits = any(each in stale for each in graph.successors(stage))
                    if not waits and (not stage.changed() or (not dry_run and _from_run_cache(stage))):
                        continue
                    stale[stage] = [each for each in _waits_for(stage, graph) if each in stale]
                    if not dry_run and stage.changed_outs():  # then its record vouches for nothing
                        record_path(stage.name).unlink(missing_ok=True)
    except DvcException as error:
        raise ViewbenchError(f"DVC: {error}") from error
    return stale


def submit(workspace: Path, targets: list[str], dry_run: bool) -> None:
    with chdir(workspace):
        params = read_params(layout.PARAMS)
        if SUBMITTED.exists() and (running := slurm.queued(read_json(SUBMITTED))):
            raise ViewbenchError(
                f"this workspace has jobs in the queue; wait, or `scancel` them: {some(running, 50, ' ')}"
            )
        settings, stages, jobs = params.machine.slurm, _out_of_date(targets, dry_run), dict[Any, str]()

        def send(key: Any, name: str, arguments: list[str], needs: Resources, after: list[Any]) -> None:
            command, waits = Command(arguments, settings.grace_seconds), [jobs[each] for each in after]
            jobs[key] = name if dry_run else slurm.submit([command], name, needs, settings, LOGS, waits)[0].job_id
            sizes = f"{needs.nodes} x {needs.ranks} tasks" + f", {needs.nodes * needs.gpus} GPUs" * bool(needs.gpus)
            print(f"{name if dry_run else f'{jobs[key]} {name}'}: {sizes}" + f", after {some(waits)}" * bool(waits))

        try:
            for stage, after in stages.items():
                words, keep = shlex.split(stage.cmd)[1:], [f"--keep={out.def_path}" for out in stage.outs]
                send(
                    stage, stage.name, [str(PROGRAMS / "viewbench"), *words, *keep], _resources(words[1], params), after
                )
            path = f'PATH={shlex.quote(str(PROGRAMS))}:"$PATH" exec "$@"'
            send(None, "dvc-repro", ["sh", "-c", path, "sh", "dvc", "repro", *targets], Resources(), list(stages))
        except BaseException:
            slurm.cancel([] if dry_run else list(jobs.values()))
            raise
        if not dry_run:
            write_json(SUBMITTED, list(jobs.values()))
            print(f"Submitted {len(jobs)} jobs. Their logs will be in {workspace / LOGS}; you may log out.")
