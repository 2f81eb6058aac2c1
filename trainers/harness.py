"""What every training loop shares: seeding, threads, the device, progress, logging and resuming."""

import math
import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch import Tensor

from viewbench.core.errors import MachineError, ViewbenchError, reading
from viewbench.core.files import atomic
from viewbench.core.progress import progress, say
from viewbench.core.seeds import derive_seed

Log = Callable[[int, Mapping[str, float]], None]
State = dict[str, Any]
CURVE_POINTS = 100
TERMINATED = 128 + signal.SIGTERM  # an exit code


@dataclass(frozen=True)
class Run:
    """The circumstances of one optimisation. Its result depends on `seed`, `threads` and `accelerator` only."""

    label: str = "training"
    seed: int = 0
    threads: int = 1
    accelerator: str = "cpu"
    checkpoint: Path | None = None
    checkpoint_seconds: float = 120
    log: Log | None = None
    show_progress: bool = True

    @property
    def device(self) -> torch.device:
        if self.accelerator == "cuda" and not torch.cuda.is_available():
            raise MachineError("the accelerator is set to cuda, but torch finds no GPU")
        return torch.device(self.accelerator)

    def generator(self, *names: object) -> torch.Generator:
        """A stream for one purpose and step. Nothing carries over between steps, so a resumed run draws the same."""
        return torch.Generator().manual_seed(derive_seed(self.seed, *names))

    @contextmanager
    def reproducibly(self) -> Iterator[None]:
        """Fix the thread count, the algorithms, and the seed of what draws from torch's global stream."""
        threads, mode = torch.get_num_threads(), torch.get_deterministic_debug_mode()
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.set_num_threads(self.threads)
        # Some CUDA operators have no deterministic form.
        torch.set_deterministic_debug_mode("error" if self.device.type == "cpu" else "warn")
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        try:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(derive_seed(self.seed, "initial weights"))
                yield
        finally:
            torch.set_num_threads(threads)
            torch.set_deterministic_debug_mode(mode)

    def resume(self, mmap: bool = False) -> State | None:
        """With `mmap`, tensors stay on disk until they are used."""
        if self.checkpoint is None or not self.checkpoint.exists():
            return None
        with reading(self.checkpoint, "a checkpoint (delete it to start again)"):
            state: State = torch.load(self.checkpoint, "cpu" if mmap else self.device, weights_only=True, mmap=mmap)
        say(f"{self.label}: resuming at step {state['step']}")
        return state

    def optimise(
        self, step: Callable[[int], Mapping[str, Tensor]], total: int, state: Callable[[], State], first: int = 0
    ) -> None:
        """Call `step` for each index from `first`, and save `state()` now and then for `resume`."""
        monitor = Monitor(self, total, first)
        with ExitStack() as stack:
            stack.callback(monitor.hear_sigterm())
            for index in range(first, total):
                monitor.record(index, step(index))
                if ((stop := monitor.told_to_stop) or monitor.checkpoint_due()) and self.checkpoint is not None:
                    with atomic(self.checkpoint) as scratch:
                        torch.save({"step": index + 1, **state()}, scratch)
                if stop:
                    monitor.stop(index + 1)


@contextmanager
def without_denormals() -> Iterator[None]:
    """A sharp softmax makes many, and a CPU is slow at them. Threads inherit this, so enter it before they start."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Monitor:
    """Follows a loop: moves its bar, logs the mean losses of each stretch, and stops it at a NaN."""

    def __init__(self, run: Run, total: int, first: int) -> None:
        self.run, self.total, self.saved = run, total, time.monotonic()
        self.told_to_stop = False
        self.stretch: dict[str, list[float]] = defaultdict(list)
        steps = range(first, total)
        self.bar = iter(progress(steps, run.label, total, first) if run.show_progress else steps)
        next(self.bar, None)

    def record(self, index: int, losses: Mapping[str, Tensor]) -> None:
        for name, loss in losses.items():
            if not math.isfinite(value := loss.item()):
                raise ViewbenchError(f"{self.run.label}: {name} is {value} at step {index}; lower the learning rate")
            self.stretch[name].append(value)
        if (index + 1) % max(1, self.total // CURVE_POINTS) == 0 or index + 1 == self.total:
            if self.run.log is not None:
                self.run.log(index + 1, {name: sum(values) / len(values) for name, values in self.stretch.items()})
            self.stretch.clear()
        next(self.bar, None)

    def hear_sigterm(self) -> Callable[[], object]:
        """Let a loop that can save finish its step first. Returns what puts the former handler back."""
        if self.run.checkpoint is None or threading.current_thread() is not threading.main_thread():
            return lambda: None
        before = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "told_to_stop", True))
        return lambda: signal.signal(signal.SIGTERM, before)

    def stop(self, step: int) -> NoReturn:
        if self.run.show_progress:
            say(f"{self.run.label}: stopped by SIGTERM, and saved at step {step} of {self.total}")
        raise SystemExit(TERMINATED)

    def checkpoint_due(self) -> bool:
        due = time.monotonic() - self.saved >= self.run.checkpoint_seconds
        if due:
            self.saved = time.monotonic()
        return due
