"""Progress and the time left, on standard error."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def progress[T](items: Iterable[T], label: str, total: int | None = None, done: int = 0) -> Iterable[T]:
    """Show a bar. It stays hidden for quick jobs, and writes seldom when it is going to a log."""
    interval = 0.2 if sys.stderr.isatty() else 20
    return tqdm(
        items, desc=label, total=total, initial=done, mininterval=interval, maxinterval=60, delay=2, dynamic_ncols=True
    )


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
