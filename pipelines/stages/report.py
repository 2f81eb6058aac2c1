"""Merge whatever results exist into reports/, and bring MLflow up to date."""

from pathlib import Path

from viewbench.pipelines import layout
from viewbench.pipelines.commands.report import make_report
from viewbench.pipelines.sections import Tracking
from viewbench.pipelines.stages.context import Stage, workspace_root
from viewbench.pipelines.tracking.store import Store
from viewbench.pipelines.tracking.sync import sync


def report(stage: Stage) -> None:
    make_report([], [], [], layout.REPORTS, update=True)
    sync(Store(stage.settings("tracking", Tracking), workspace_root()), Path())
