"""A training stage's run in MLflow, with its curve as it grows."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from viewbench.core.errors import ViewbenchError
from viewbench.core.progress import say
from viewbench.eval.results import StageRun
from viewbench.pipelines.sections import Tracking
from viewbench.pipelines.tracking.store import Store, configured_uri

UPDATE_SECONDS = 10


def log_stage(store: Store, record: StageRun, finished: bool, skip: int = 0) -> str | None:
    """Log all but the first `skip` points of its curve. Returns the run's id, unless it was finished before."""
    tags = {"dvc.stage": record.stage, "mlflow.source.git.commit": record.commit, "data_hash": record.data}
    with store.talking():
        run, done = store.open("training", record.key, record.stage, {**tags, "commit": record.commit}, record.params)
        if done:
            return None
        store.log(run, record.curve[skip:])
        if finished:
            store.log(run, [{"seconds": record.seconds, "peak_bytes": record.peak_bytes}])
            store.client.set_terminated(run)
    return run


class LiveRun:
    """MLflow is not loaded for a stage with no curve, nor for a short one: the report stage logs those."""

    def __init__(self, settings: Tracking, workspace: Path, only_to_a_server: bool = False) -> None:
        self.settings, self.workspace = settings, workspace
        self.run: str | None = None
        self.sent, self.due = 0, time.monotonic() + 2 * UPDATE_SECONDS
        # SQLite's locks cannot be trusted between the nodes of a cluster.
        if only_to_a_server and urlsplit(configured_uri(settings) or "").scheme in ("", "sqlite", "file"):
            self.due = float("inf")

    @cached_property
    def store(self) -> Store:
        return Store(self.settings, self.workspace)

    @contextmanager
    def _without_harm(self) -> Iterator[None]:
        try:
            yield
        except ViewbenchError as error:
            self.run, self.due = None, float("inf")
            say(f"{error}\nTraining goes on without live curves; the report stage will log them.")

    def update(self, record: StageRun) -> None:
        if time.monotonic() >= self.due:
            with self._without_harm():
                self.run = log_stage(self.store, record, False, self.sent)
                self.sent, self.due = len(record.curve), time.monotonic() + UPDATE_SECONDS

    def finish(self, record: StageRun) -> None:
        if self.run is not None:
            with self._without_harm():
                log_stage(self.store, record, True)

    def fail(self) -> None:
        if self.run is not None:
            with self._without_harm(), self.store.talking():
                self.store.client.set_terminated(self.run, "FAILED")
