"""An MLflow store in which each run has a key, so that logging it twice makes one run."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from filelock import FileLock

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import digest
from viewbench.pipelines.sections import Tracking

KEY_TAG, NAME_TAG = "viewbench.key", "viewbench.name"


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested settings as MLflow's params."""
    flat: dict[str, str] = {}
    for key, value in values.items():
        name = prefix + "".join(c if c.isalnum() or c in "_-." else "_" for c in str(key))
        flat |= flatten(value, f"{name}.") if isinstance(value, dict) and value else {name: str(value)}
    return flat


def configured_uri(settings: Tracking) -> str | None:
    return settings.uri or os.environ.get("MLFLOW_TRACKING_URI")


class Store:
    def __init__(self, settings: Tracking, workspace: Path) -> None:
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        from mlflow import MlflowClient

        logging.getLogger("mlflow").setLevel(logging.WARNING)
        remote, self.workspace = configured_uri(settings), workspace.resolve()
        self.prefix, self.local = settings.prefix, not remote
        self.uri = remote or f"sqlite:///{quote(str(self.workspace / 'mlflow.db'), safe='/ ')}"
        self.served = urlsplit(self.uri).scheme in ("http", "https", "databricks")
        with self.talking():  # which also keeps two processes from creating the database at once
            self.client = MlflowClient(self.uri)
            if self.local:
                self._follow_the_workspace()

    @property
    def address(self) -> str:
        """The URI without a password."""
        scheme, separator, rest = self.uri.partition("://")
        return self.uri if self.local else scheme + separator + rest.rpartition("@")[2]

    @contextmanager
    def talking(self) -> Iterator[None]:
        from mlflow.exceptions import MlflowException

        try:
            with FileLock(self.workspace / "work/.locks/mlflow"):
                yield
        except MlflowException as error:
            cause = str(error).replace(self.uri, self.address).partition(" with exception")[0]
            raise ViewbenchError(f"MLflow at {self.address}: {cause}") from error

    def _follow_the_workspace(self) -> None:
        """MLflow stores absolute places for artefacts, and has no call to change them when the folder has moved."""
        here = (self.workspace / "mlartifacts").as_uri() + "/"
        with closing(sqlite3.connect(self.workspace / "mlflow.db", timeout=30)) as database, database:
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                for (place,) in database.execute(f"SELECT {column} FROM {table}").fetchall():
                    _, ours, rest = place.rpartition("/mlartifacts/")
                    if ours and place != here + rest:
                        database.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", (here + rest, place))

    def _experiment(self, name: str) -> str:
        found = self.client.get_experiment_by_name(self.prefix + name)
        if found is None:
            place = None if self.served else (self.workspace / "mlartifacts" / name).as_uri()
            return str(self.client.create_experiment(self.prefix + name, place))
        if found.lifecycle_stage != "active":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def open(
        self, experiment: str, key: str, name: str, tags: Mapping[str, str], params: Mapping[str, Any]
    ) -> tuple[str, bool]:
        """The id of the run with this key, which is made if need be, and whether it is finished."""
        from mlflow.entities import Param

        number = self._experiment(experiment)
        found = list(self.client.search_runs([number], f"tags.`{KEY_TAG}` = '{key}'", max_results=1))
        if not found:
            namesakes = len(self.client.search_runs([number], f"tags.`{NAME_TAG}` = '{digest(name)}'"))
            tags = {**tags, KEY_TAG: key, NAME_TAG: digest(name)}
            found = [self.client.create_run(number, tags=tags, run_name=name + f" ({namesakes + 1})" * bool(namesakes))]
        info = found[0].info
        if info.status != "FINISHED":
            self.client.update_run(info.run_id, "RUNNING")
            self.client.log_batch(info.run_id, params=[Param(k, v) for k, v in flatten(params).items()])
        return info.run_id, info.status == "FINISHED"

    def log(self, run: str, points: list[dict[str, float]], prefix: str = "") -> None:
        """Points hold "step" and values. With a fixed time for each run, MLflow stores a repeated point once."""
        from mlflow.entities import Metric

        start = self.client.get_run(run).info.start_time or int(1000 * time.time())
        metrics = [
            Metric(prefix + k, v, start, int(p.get("step", 0))) for p in points for k, v in p.items() if k != "step"
        ]
        self.client.log_batch(run, metrics)
