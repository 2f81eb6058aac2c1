"""viewbench ui"""

import os
import sys
from pathlib import Path

from viewbench.eval.report.sources import SCORES
from viewbench.pipelines import layout
from viewbench.pipelines.sections import Tracking
from viewbench.pipelines.tracking.store import Store
from viewbench.pipelines.tracking.sync import sync


def serve(workspace: Path, port: int) -> None:
    store = Store(Tracking.read(workspace / layout.PARAMS), workspace)
    if any(workspace.glob(f"{SCORES}/results.json")):
        sync(store, workspace)
    address = store.address.rstrip("/") if store.served else f"http://127.0.0.1:{port}"
    print(f"The runs are at {address}" + "; stop the server with Ctrl-C" * (not store.served), flush=True)
    # Without these links, MLflow opens an experiment on a page for the traces of language models.
    with store.talking():
        for each in store.client.search_experiments():
            if each.name != "Default" and each.name.startswith(store.prefix):
                link = f"{address}/#/experiments/{each.experiment_id}/runs?workflowType=machine_learning"
                print(f"  {each.name}: {link}", flush=True)
    if store.served:
        return
    # Through the environment, a database's password stays out of the process list.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    os.chdir(workspace)
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], os.environ | settings)
