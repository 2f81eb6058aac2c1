"""Run a stage, and keep its record. No fingerprint covers this module, so it must not affect a result."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from filelock import FileLock

from viewbench.core.errors import ViewbenchError, suggest
from viewbench.core.files import digest, read_json, remove, write_json
from viewbench.eval.results import StageRun
from viewbench.pipelines import layout
from viewbench.pipelines.costs import Meter, hardware
from viewbench.pipelines.sections import Tracking
from viewbench.pipelines.stages.context import Stage, workspace_root
from viewbench.pipelines.stages.registry import MODULES
from viewbench.pipelines.tracking.live import LiveRun

RANK_VARIABLES = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")


def _commit() -> str:
    return subprocess.run(["git", "rev-parse", "--verify", "-q", "HEAD"], capture_output=True, text=True).stdout.strip()


class _Recorder:
    """Holds the stage's work folder, and keeps its curve and costs there until it ends."""

    def __init__(self, stage: Stage, stack: ExitStack, meter: Meter) -> None:
        self.stage, self.stack, self.meter, self.commit = stage, stack, meter, _commit()
        self.curve: list[dict[str, float]] = []
        self.live = LiveRun(Tracking.read(layout.PARAMS), workspace_root())
        stage.on_start, stage.log = self._start, self._log

    def _start(self, work: Path) -> None:
        # Two experiments may run the same stage at once.
        self.stack.enter_context(FileLock(work.parent / ".locks" / work.name))
        work.mkdir(exist_ok=True)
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
            round(meter.seconds, 1), meter.peak_bytes, machine,
        )  # fmt: skip


def run_stage(kind: str, names: list[str]) -> None:
    if kind == "fingerprint":
        from viewbench.pipelines.fingerprint import write_fingerprints

        return write_fingerprints()
    if kind not in MODULES:
        raise ViewbenchError(f"unknown stage '{kind}'; {suggest(kind, MODULES)}")
    stage = Stage(
        "@".join(filter(None, (kind, "-".join(names)))), digest(read_json(layout.FINGERPRINTS / kind)["code"])
    )

    def run() -> None:
        getattr(import_module(MODULES[kind]), kind)(stage, *names)

    # Lightning starts this command again for each further rank.
    if kind == "report" or (
        kind.startswith("train") and any(os.environ.get(name, "0") != "0" for name in RANK_VARIABLES)
    ):
        return run()
    with ExitStack() as stack:
        with Meter() as meter:
            recorder = _Recorder(stage, stack, meter)
            try:
                run()
            except BaseException:
                recorder.live.fail()
                raise
        (record := recorder.record()).write(layout.RUNS / f"{stage.name}.json")
        recorder.live.finish(record)
        remove(stage.work)
