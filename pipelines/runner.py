"""Run a stage, and keep its record. No fingerprint covers this module, so it must not affect a result."""

import glob
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

from filelock import FileLock

from viewbench.core.errors import ViewbenchError, suggest
from viewbench.core.files import digest, read_json, remove, write_json
from viewbench.core.machine import is_first_rank
from viewbench.core.progress import say
from viewbench.eval.results import StageRun, record_path
from viewbench.pipelines import handover, layout
from viewbench.pipelines.costs import Meter, hardware
from viewbench.pipelines.sections import Machine, Tracking
from viewbench.pipelines.stages.context import Stage, workspace_root
from viewbench.pipelines.stages.registry import MODULES
from viewbench.pipelines.tracking.live import LiveRun


def _commit() -> str:
    return subprocess.run(["git", "rev-parse", "--verify", "-q", "HEAD"], capture_output=True, text=True).stdout.strip()


def _stop_if_done(stage: Stage, outs: Sequence[Path]) -> None:
    if handover.is_done(stage, outs):
        raise handover.AlreadyDone


class _Recorder:
    """Holds the stage's work folder, and keeps its curve and costs there until it ends."""

    def __init__(self, stage: Stage, stack: ExitStack, meter: Meter, outs: Sequence[Path]) -> None:
        self.stage, self.stack, self.meter, self.commit = stage, stack, meter, _commit()
        self.outs = outs
        self.curve: list[dict[str, float]] = []
        self.live = LiveRun(Tracking.read(layout.PARAMS), workspace_root(), only_to_a_server=bool(outs))
        stage.on_start, stage.log = self._start, self._log

    def _start(self, work: Path) -> None:
        # Two experiments may run the same stage at once.
        self.stack.enter_context(FileLock(work.parent / ".locks" / work.name))
        work.mkdir(exist_ok=True)
        _stop_if_done(self.stage, self.outs)
        others = [file.parent for file in work.parent.glob(f"{glob.escape(self.stage.name)}-{'?' * 16}/*.pt")]
        if others and work not in others:
            say(f"{self.stage.name}: starts afresh; the checkpoint in {others[0]} is of other settings, code or data")
        self.meter.carry_on(work / "costs.json")
        self.curve = read_json(work / "curve.json") if (work / "curve.json").exists() else []

    def _log(self, step: int, losses: Mapping[str, float]) -> None:
        self.curve = [*(point for point in self.curve if point["step"] < step), {"step": step, **losses}]
        write_json(self.stage.work / "curve.json", self.curve)
        self.live.update(self.record())

    def record(self) -> StageRun:
        stage, meter = self.stage, self.meter
        machine = hardware(
            stage.params.get("compute", {}).get("accelerator") or stage.params.get("compute.accelerator")
        )
        return StageRun(
            stage.name, stage.key, stage.code, stage.data, self.commit, stage.params, self.curve,
            round(meter.seconds, 1), meter.peak_bytes, machine, stage.parts,
        )  # fmt: skip


def run_stage(kind: str, names: list[str], outs: Sequence[Path] = ()) -> None:
    """A SLURM job names the stage's `outs`, and they are kept for `dvc repro`."""
    Machine.read(layout.PARAMS).use_cache()
    if kind == "fingerprint":
        from viewbench.pipelines.fingerprint import write_fingerprints

        return write_fingerprints()
    if kind not in MODULES:
        raise ViewbenchError(f"unknown stage '{kind}'; {suggest(kind, MODULES)}")
    stage = Stage(
        "@".join(filter(None, (kind, "-".join(names)))), digest(read_json(layout.FINGERPRINTS / kind)["code"])
    )

    if outs:
        from viewbench.pipelines.fingerprint import code_of

        if digest(code_of(MODULES[kind])) != stage.code:
            raise ViewbenchError(
                f"{stage.name}: its code or a library has changed since it was submitted; submit again"
            )

    def run() -> None:
        getattr(import_module(MODULES[kind]), kind)(stage, *names)

    if kind == "report":
        return run()
    if kind.startswith("train") and not is_first_rank():
        stage.on_start = lambda _: _stop_if_done(stage, outs)
        with suppress(handover.AlreadyDone):
            run()
        return None
    with ExitStack() as stack:
        recorder = _Recorder(stage, stack, meter := Meter(), outs)
        try:
            with meter:
                run()
        except handover.AlreadyDone:
            say(f"{stage.name}: has run already")
            handover.restore(stage)
        except BaseException:
            recorder.live.fail()
            raise
        else:
            (record := recorder.record()).write(record_path(stage.name))
            recorder.live.finish(record)
        if outs:
            handover.keep(stage, outs)
        else:
            remove(stage.work)
