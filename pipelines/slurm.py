"""SLURM jobs, through submitit, that requeue at the wall time and on pre-emption."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
import submitit

from viewbench.core.errors import MachineError
from viewbench.core.machine import core_count
from viewbench.core.progress import say
from viewbench.pipelines.fanout import Tasks, Workers, unfinished
from viewbench.pipelines.sections import Slurm

MOST_REQUEUES, PATIENCE_SECONDS = 1000, 1800
STOPPED = (-signal.SIGTERM, 128 + signal.SIGTERM)


@dataclass(frozen=True)
class Resources:
    gpus: int = 0  # on each node
    ranks: int = 1  # on each node
    nodes: int = 1
    cpus: int | None = None  # for each rank


def _queue() -> set[str]:
    try:
        listed = subprocess.run(["squeue", "--me", "--noheader", "--format=%F"], capture_output=True, text=True)
    except FileNotFoundError:
        raise MachineError("SLURM's commands are not on the PATH of this machine") from None
    if listed.returncode:
        raise MachineError(f"squeue failed: {listed.stderr.strip()}")
    return set(listed.stdout.split())


def queued(jobs: Sequence[str]) -> list[str]:
    """Those that are waiting or running. submitit would ask sacct, which many clusters lack."""
    queue = _queue()
    return [job for job in jobs if job.partition("_")[0] in queue]


def _wait_for(jobs: Sequence[str]) -> None:
    """Ask less often as time goes on, and outlast a controller that is too busy to answer."""
    start = heard = time.monotonic()
    while True:
        time.sleep(min(2 + (time.monotonic() - start) / 20, 60))
        try:
            if not queued(jobs):
                return
            heard = time.monotonic()
        except MachineError:
            if time.monotonic() - heard > PATIENCE_SECONDS:
                raise


def cancel(jobs: Sequence[str]) -> None:
    if jobs:
        subprocess.run(["scancel", "--quiet", *jobs])


def submit(
    calls: Sequence[Any], name: str, needs: Resources, settings: Slurm, logs: Path, after: Sequence[str] = ()
) -> list[Any]:
    """One job, or an array. It starts when those in `after` have succeeded, and is dropped if one of them fails."""
    options: dict[str, object] = {"requeue": True, **settings.options, **(settings.gpu_options if needs.gpus else {})}
    if after:
        options |= {"dependency": "afterok:" + ":".join(after), "kill-on-invalid-dep": "yes"}
    _queue()  # fails plainly where there is no SLURM
    executor = submitit.SlurmExecutor(logs / name, max_num_timeout=MOST_REQUEUES)
    executor.update_parameters(
        job_name=name, time=settings.minutes, signal_delay_s=settings.grace_seconds, nodes=needs.nodes,
        ntasks_per_node=needs.ranks, cpus_per_task=needs.cpus or settings.cpus, gpus_per_node=needs.gpus or None,
        stderr_to_stdout=True, additional_parameters=options,
        srun_args=[f"--cpus-per-task={needs.cpus or settings.cpus}", "--kill-on-bad-exit=1"],
    )  # fmt: skip
    configuration = {name: value for name, value in os.environ.items() if name.startswith(("SLURM_CONF", "SBATCH_"))}
    try:
        with submitit.helpers.clean_env():  # of the variables of a job that this may be in
            os.environ.update(configuration)
            return list(executor.submit_array(calls)) if len(calls) > 1 else [executor.submit(calls[0])]
    except submitit.core.utils.FailedJobError as error:
        raise MachineError(f"SLURM refused the job {name}: {str(error).strip()}") from error


@dataclass
class Command:
    """A job's program. Before the wall time it gets SIGTERM, and the job requeues once it has saved and ended."""

    arguments: list[str]
    grace_seconds: int
    process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    def __call__(self) -> None:
        # SLURM's warning is for submitit, and would kill a program that does not expect it.
        self.process = subprocess.Popen(["sh", "-c", 'trap "" USR2; exec "$@"', "sh", *self.arguments])
        if self.process.wait() in STOPPED:
            time.sleep(self.grace_seconds)  # to end now would fail the job, which is about to be requeued
        if self.process.returncode:
            raise MachineError(f"`{' '.join(self.arguments)}` failed")

    def checkpoint(self) -> Any:
        if self.process is not None and psutil.pid_exists(self.process.pid):
            process = psutil.Process(self.process.pid)  # Popen's own wait is the call that this signal interrupted
            process.terminate()
            psutil.wait_procs([process], timeout=0.8 * self.grace_seconds)
        return submitit.helpers.DelayedSubmission(Command(self.arguments, self.grace_seconds))


@dataclass(frozen=True)
class _Share(submitit.helpers.Checkpointable):
    """Requeued, it skips the tasks that it has finished."""

    tasks: Tasks
    label: str
    gpu: bool
    seconds: float | None

    def __call__(self) -> dict[str, str]:
        return Workers(core_count(), self.gpu, self.seconds).attempt(self.tasks, self.label)


@dataclass(frozen=True, kw_only=True)
class ArrayWorkers(Workers):
    """`count` jobs, each with a worker for each of its cores. They share the workspace's file system."""

    settings: Slurm
    logs: Path

    def attempt(self, tasks: Tasks, label: str) -> dict[str, str]:
        if not (waiting := list(unfinished(tasks).items())):
            return {}
        count = min(self.count, len(waiting))
        shares = [_Share(dict(waiting[first::count]), label, self.gpu, self.seconds) for first in range(count)]
        jobs = submit(shares, label, Resources(gpus=int(self.gpu)), self.settings, self.logs)
        names = [job.job_id for job in jobs]
        say(f"{label}: {len(waiting)} items in {count} SLURM jobs, {names[0].partition('_')[0]}")
        handler = signal.signal(signal.SIGTERM, lambda *_: sys.exit(STOPPED[1]))
        try:
            _wait_for(names)
        except BaseException:
            cancel(names)
            raise
        finally:
            signal.signal(signal.SIGTERM, handler)
        failures: dict[str, str] = {}
        for job in jobs:
            if not job.paths.result_pickle.exists() or job.exception() is not None:
                raise MachineError(f"{label}: the SLURM job {job.job_id} failed; its log is {job.paths.stdout}")
            failures |= job.result()
        return dict(sorted(failures.items()))
