import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

import psutil
import pytest
from helpers import cli, free_port, run, set_params
from mlflow import MlflowClient

from viewbench.core.files import read_json
from viewbench.eval.results import StageRun
from viewbench.pipelines.sections import Tracking
from viewbench.pipelines.tracking.live import LiveRun
from viewbench.pipelines.tracking.store import Store
from viewbench.pipelines.tracking.sync import sync


def runs_in(client):
    found = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert len({each.info.run_name for each in found}) == len(found)
    return {each.info.run_name: each for each in found}


@contextmanager
def server(command, port, folder):
    process = psutil.Popen(
        [*command, "--port", str(port)], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        direct, deadline = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + 120
        while True:
            assert process.poll() is None
            assert time.monotonic() < deadline
            with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.3)
        yield process
    finally:
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.Error):
                each.send_signal(signal.SIGKILL)
        process.wait()


def test_each_run_has_params_curves_scores_pictures_and_tags(finished):
    client = MlflowClient(f"sqlite:///{finished}/mlflow.db")
    runs, means = runs_in(client), read_json(finished / "reports/splatting/metrics.json")
    sgs, plain = (runs[f"{method}, generated, seed 0"] for method in ("sgs", "3dgs"))
    assert sgs.data.metrics["psnr"] == pytest.approx(means["sgs"]["psnr"])
    assert plain.data.metrics.keys() < sgs.data.metrics.keys()
    assert sgs.data.params["splatting.train.steps"] == "60"
    assert sgs.data.tags["commit"] == run("git", "rev-parse", "HEAD~", cwd=finished).stdout.strip()
    assert (sgs.data.tags["dvc.stage"], len(sgs.data.tags["data_hash"])) == (
        "splat_start@tabletop-sgs-0, splat@tabletop-sgs-0, score_splatting",
        64,
    )
    assert len(client.get_metric_history(sgs.info.run_id, "splat_start/tabletop/loss")) == 54
    assert len(client.get_metric_history(sgs.info.run_id, "splat/tabletop/loss")) == 6
    assert len(client.get_metric_history(runs["train_switcher@0"].info.run_id, "loss")) == 40
    assert client.list_artifacts(runs["wonder3d, generated, seed 0"].info.run_id, "pictures")
    assert {each.info.status for each in runs.values()} == {"FINISHED"}


def test_the_ui_serves_a_moved_workspace_on_loopback_without_duplicates(finished, workspace):
    before, port = runs_in(MlflowClient(f"sqlite:///{finished}/mlflow.db")), free_port()
    with server(["viewbench", "ui"], port, workspace) as process:
        after = runs_in(MlflowClient(f"http://127.0.0.1:{port}"))
        listening = [
            c for p in (process, *process.children(recursive=True)) for c in p.net_connections() if c.status == "LISTEN"
        ]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    assert {each.info.run_id for each in after.values()} == {each.info.run_id for each in before.values()}
    assert all(each.info.artifact_uri.startswith(workspace.as_uri()) for each in after.values())


def test_a_lost_store_is_rebuilt_and_a_cache_hit_adds_nothing(finished, workspace):
    (workspace / "mlflow.db").unlink()
    for folder in ("mlartifacts", "outputs"):
        shutil.rmtree(workspace / folder)
    run("dvc", "checkout", "--allow-missing", cwd=workspace)
    for _ in range(2):
        sync(store := Store(Tracking(), workspace), workspace)
    assert runs_in(store.client).keys() == runs_in(MlflowClient(f"sqlite:///{finished}/mlflow.db")).keys()


def test_a_remote_server_gets_the_runs_and_their_pictures(workspace, tmp_path):
    port, command = free_port(), ["mlflow", "server", "--backend-store-uri", "sqlite:///remote.db", "--workers", "1"]
    set_params(workspace, {"tracking": {"uri": (uri := f"http://127.0.0.1:{port}"), "prefix": "team-"}})
    with server(["env", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false", sys.executable, "-m", *command], port, tmp_path):
        cli("stage", "report", cwd=workspace)
        assert uri in cli("ui", cwd=workspace).stdout
        client = MlflowClient(uri)
        assert "sgs, generated, seed 0" in runs_in(client)
        assert client.get_experiment_by_name("team-splatting")
    assert list((tmp_path / "mlartifacts").rglob("uncertainty.jpg"))


def test_a_live_curve_grows_and_is_stored_once(workspace):
    record = StageRun.read(workspace / "outputs/runs/train_switcher@0.json")
    live = LiveRun(Tracking(prefix="live-"), workspace)
    live.due = 0
    live.update(StageRun(**{**vars(record), "curve": record.curve[:10]}))
    client = live.store.client
    assert (client.get_run(live.run).info.status, len(client.get_metric_history(live.run, "loss"))) == ("RUNNING", 10)
    live.finish(record)
    assert (client.get_run(live.run).info.status, len(client.get_metric_history(live.run, "loss"))) == ("FINISHED", 40)


@pytest.mark.parametrize(("uri", "logs"), [(None, False), ("sqlite:///shared.db", False), ("http://127.0.0.1:1", True)])
def test_a_slurm_job_logs_to_a_server_or_not_at_all(tmp_path, uri, logs):
    assert (LiveRun(Tracking(uri=uri), tmp_path, only_to_a_server=True).due < float("inf")) == logs
