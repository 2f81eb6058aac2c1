"""A stage that ran as a SLURM job keeps its outs in its work folder, where `dvc repro` then finds them."""

from collections.abc import Sequence
from pathlib import Path

from viewbench.core.files import atomic_folder, link_tree, read_json, remove, write_json
from viewbench.eval.results import StageRun, record_path
from viewbench.pipelines.stages.context import Stage


class AlreadyDone(BaseException):
    """Ends a stage as soon as it has named its settings and inputs."""


def _kept(stage: Stage) -> Path:
    return stage.work / f"finished-{stage.key[:16]}"


def is_done(stage: Stage, outs: Sequence[Path]) -> bool:
    """A job, which has `outs`, may also find that the workspace holds its result."""
    record = record_path(stage.name)
    in_place = bool(outs) and all(out.exists() for out in (record, *outs)) and StageRun.read(record).key == stage.key
    return in_place or _kept(stage).exists()


def keep(stage: Stage, outs: Sequence[Path]) -> None:
    if not _kept(stage).exists():
        with atomic_folder(_kept(stage)) as folder:
            write_json(folder / "outs.json", [out.as_posix() for out in outs])
            for index, out in enumerate(outs):
                link_tree(out, folder / str(index))
    for unfinished in set(stage.work.iterdir()) - {_kept(stage)}:
        remove(unfinished)


def restore(stage: Stage) -> None:
    if (folder := _kept(stage)).exists():
        for index, out in enumerate(read_json(folder / "outs.json")):
            link_tree(folder / str(index), Path(out))
