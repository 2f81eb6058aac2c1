"""Spread independent items over long-lived worker processes."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import wait

from viewbench.core.errors import ViewbenchError, some
from viewbench.core.progress import progress

Task = Callable[[], object]


def core_count() -> int:
    """The cores that this process may use, which a scheduler or container can make fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _end_with_parent() -> None:
    """A killed stage must leave no worker behind, still writing."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        wait([parent.sentinel])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def fan_out(tasks: Mapping[str, Task], label: str, workers: int) -> None:
    """Run picklable tasks, named by their items. A bad item does not stop the others; in the end all are named."""
    if not tasks:
        return
    spawn = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(workers, len(tasks)), spawn, initializer=_end_with_parent)
    futures: dict[Future[object], str] = {}
    failures: set[str] = set()
    try:
        futures = {pool.submit(task): item for item, task in tasks.items()}
        for future in progress(as_completed(futures), label, len(futures)):
            try:
                future.result()
            except ViewbenchError as error:
                failures.add(str(error))
    except BrokenProcessPool:
        # Tasks start in order, so the ones that were running are the first that did not finish.
        suspects = [item for future, item in futures.items() if isinstance(future.exception(), BrokenProcessPool)][
            :workers
        ]
        raise ViewbenchError(f"{label}: a worker crashed or ran out of memory, on one of: {some(suspects)}") from None
    finally:
        pool.shutdown(cancel_futures=True)
    if failures:
        raise ViewbenchError("\n".join(sorted(failures)))
