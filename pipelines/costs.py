"""Measure a stage's time and memory."""

import platform
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

import psutil

from viewbench.core.files import read_json, write_json
from viewbench.core.machine import core_count

INTERVAL = 0.5


@cache
def hardware(accelerator: object) -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    text = f"{core_count()} cores of {names[0].partition(': ')[2] if names else platform.machine()}"
    if accelerator == "cuda":
        import torch

        if torch.cuda.is_available():  # not where a stage only waits for its SLURM jobs
            text += f", {torch.cuda.device_count()} x {torch.cuda.get_device_name()}"
    return text


class Meter:
    """Samples the resident memory of this process and its children. With a `ledger`, it carries on after a kill."""

    def __init__(self) -> None:
        self.started, self.peak_bytes = time.monotonic(), 0
        self.ledger: Path | None = None
        self.stop = threading.Event()
        self.thread = threading.Thread(target=self._watch, daemon=True)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def carry_on(self, ledger: Path) -> None:
        if ledger.exists():
            seconds, peak_bytes = read_json(ledger)
            self.started, self.peak_bytes = self.started - seconds, max(self.peak_bytes, peak_bytes)
        self.ledger = ledger

    def _sample(self) -> None:
        total, process = 0, psutil.Process()
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):  # it has just ended
                total += each.memory_info().rss
        self.peak_bytes = max(self.peak_bytes, total)

    def _watch(self) -> None:
        while not self.stop.wait(INTERVAL):
            self._sample()
            if self.ledger is not None:
                write_json(self.ledger, [self.seconds, self.peak_bytes])

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop.set()
        self.thread.join()
        self._sample()
