"""The training harness, set up for a stage."""

from pathlib import Path

from viewbench.pipelines.sections import Compute
from viewbench.pipelines.stages.context import Stage
from viewbench.trainers.harness import Run


def start_run(stage: Stage, seed: str, *inputs: Path) -> Run:
    compute = stage.settings("compute", Compute)
    checkpoint = stage.start(*inputs) / "checkpoint.pt"
    return Run(
        stage.name,
        int(seed),
        compute.threads,
        compute.accelerator,
        checkpoint,
        stage.machine.checkpoint_seconds,
        stage.log,
    )
