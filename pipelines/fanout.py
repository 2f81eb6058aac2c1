"""Spread independent items over long-lived worker processes. A worker that crashes or hangs costs only its item."""

import fcntl
import gc
import itertools
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import as_completed
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from pebble import ProcessExpired, ProcessPool

from viewbench.core.errors import MachineError, ViewbenchError, some
from viewbench.core.progress import progress

START_METHOD = "spawn"
TASKS_PER_WORKER = 1000  # then it is replaced, and whatever Blender has kept goes with it


@dataclass(frozen=True)
class Task:
    run: Callable[[], object]  # picklable
    result: Path | None = None  # `run` writes this last, and atomically. If it exists, the task is done
    name: str = ""  # in messages, where its key would not do


Tasks = Mapping[str, Task]


def unfinished(tasks: Tasks) -> dict[str, Task]:
    return {item: task for item, task in tasks.items() if task.result is None or not task.result.exists()}


def reason(failure: str, item: str, path: Path | str) -> str:
    """A failure without the name of its item or file, for a table that has a column for that."""
    return failure.partition(f"{path}: ")[2] or failure.removeprefix(f"{item}: ")


def _start_worker(scratch: str, gpus: list[str]) -> None:
    gc.set_threshold(20_000)  # for the imports, as in the console script
    tempfile.tempdir = scratch  # a worker that is killed cannot clean up after itself
    for index, gpu in itertools.cycle(enumerate(gpus)):
        claim = os.open(Path(scratch, f"gpu-{index}"), os.O_CREAT | os.O_RDWR)
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)  # held until this worker ends, however it does
        except BlockingIOError:
            os.close(claim)
            time.sleep(0.01)
        else:
            os.environ["CUDA_VISIBLE_DEVICES"] = gpu
            break

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        wait([parent.sentinel])
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _visible_gpus() -> list[str]:
    if listed := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return listed.split(",")
    import torch

    return [str(index) for index in range(torch.cuda.device_count())]


@dataclass(frozen=True)
class Workers:
    count: int
    gpu: bool = False  # then each worker sees one of the GPUs, and there are no more workers than GPUs
    seconds: float | None = None  # for one item

    def attempt(self, tasks: Tasks, label: str) -> dict[str, str]:
        """Run what is unfinished, and return why each item that failed did so."""
        if not (waiting := unfinished(tasks)):
            return {}
        spawn, gpus, failures = multiprocessing.get_context(START_METHOD), _visible_gpus() if self.gpu else [], {}
        count = min(self.count, len(gpus) or self.count, len(waiting))
        with tempfile.TemporaryDirectory(prefix="viewbench-", ignore_cleanup_errors=True) as scratch:
            pool: Any = ProcessPool(count, TASKS_PER_WORKER, _start_worker, (scratch, gpus), spawn)
            try:
                futures = {pool.schedule(task.run, timeout=self.seconds): item for item, task in waiting.items()}
                for future in progress(as_completed(futures), label, len(tasks), len(tasks) - len(waiting)):
                    if (error := future.exception()) is not None:
                        item = futures[future]
                        failures[item] = self._cause(tasks[item].name or item, error)
            finally:
                pool.stop()
                pool.join()
        return dict(sorted(failures.items()))

    def _cause(self, item: str, error: BaseException) -> str:
        """Raises what is not the item's fault."""
        if isinstance(error, TimeoutError):
            return f"{item}: was stopped after {self.seconds:g} seconds"
        if isinstance(error, ProcessExpired):
            if error.exitcode in (-signal.SIGTERM, -signal.SIGUSR2):  # a scheduler's
                raise MachineError("a worker was told to stop")
            return f"{item}: crashed its worker, or ran out of memory (exit code {error.exitcode})"
        if isinstance(error, MachineError | OSError) or not isinstance(error, Exception):
            raise error
        return str(error) if isinstance(error, ViewbenchError) else f"{item}: {type(error).__name__}: {error}".strip()

    def finish(self, tasks: Tasks, label: str) -> None:
        """A bad item does not stop the others; in the end they are named."""
        if failures := self.attempt(tasks, label):
            raise ViewbenchError(some(failures.values(), 20, "\n"))
