"""Render each object's six views, into archives that outlast a change of the objects or their splits."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from viewbench.core.errors import MachineError, ViewbenchError, some
from viewbench.core.files import digest, read_json, remove, write_csv, write_json
from viewbench.core.images import Array
from viewbench.core.progress import say
from viewbench.datasets.blender.environment import blender_environment
from viewbench.datasets.blender.objects import Quality, RenderSettings, render_object
from viewbench.datasets.objects import Manifest, ObjectEntry, check_splits
from viewbench.datasets.packed import parts_of
from viewbench.datasets.renderings import (
    INDEX,
    Rendering,
    archived,
    shelve,
    single_archive,
    update_archives,
    write_archive,
    write_index,
)
from viewbench.geometry.cameras import upright
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task, reason, unfinished
from viewbench.pipelines.stages.context import Stage, workspace_root
from viewbench.pipelines.stages.spreading import workers_for

REJECTS = layout.RENDERS / "rejects.csv"
SPARE = Path("work/renders")  # those that are new, and those that are no longer wanted


def _render(rendering: Rendering, path: Path, quality: Quality, rotation: Array, out: Path) -> None:
    if not path.is_file():
        raise MachineError(f"{path}: is gone; for Objaverse, run `viewbench download`")
    with tempfile.TemporaryDirectory() as scratch:
        render_object(path, views := Path(scratch, "views"), quality, rendering.camera, rotation)
        write_archive(out, ((f"{rendering.folder}/{file.name}", file.read_bytes()) for file in sorted(views.iterdir())))


def _inspect(renderings: list[Rendering], out: Path) -> None:
    faults = {}
    for each in renderings:
        try:
            if not each.views().masks.any():
                faults[each.id] = "its masks are empty"
        except ViewbenchError as error:
            faults[each.id] = str(error)
    write_json(out, faults)


def _faulty(stage: Stage, renderings: list[Rendering]) -> dict[str, str]:
    """Of those that exist already as folders, the ones that cannot be read."""
    loose, tasks = [each for each in renderings if each.archive is None], {}
    for rows in parts_of(len(loose)):
        part = [loose[row] for row in rows]
        file = stage.work / digest([(each.id, each.key) for each in part])
        tasks[part[0].id] = Task(partial(_inspect, part, file), file)
    workers_for(stage).finish(tasks, "reading renders")
    return {item: cause for task in tasks.values() if task.result for item, cause in read_json(task.result).items()}


def _plan(entry: ObjectEntry, settings: RenderSettings, code: str) -> Iterator[tuple[Rendering, Array]]:
    """An object's renderings, each with its rotation."""
    trains, quality = entry.split == "train", settings.quality.model_dump()
    for camera in settings.cameras if trains else settings.cameras[:1]:
        for turn in range(settings.turns if trains else 1):
            rotation = settings.rotation(entry.id, turn) @ upright(entry.up)
            key = digest(code, entry.id, entry.sha256, quality, camera, rotation.round(9).tolist())
            yield shelve(Rendering(entry.id, entry.split, camera, key, ""), layout.RENDERS), rotation


def _report(manifest: Manifest, rejects: dict[str, str], share: float) -> None:
    paths = {each.id: each.path for each in manifest.objects}
    count = len({*paths, *manifest.rejects, *(each.id for each in manifest.renderings)})
    rows = [(item, reason(cause, item, paths.get(item, item))) for item, cause in sorted(rejects.items())]
    write_csv(REJECTS, ("id", "reason"), rows)
    summary = f"{len(rows)} of {count} objects were rejected, and are listed in {REJECTS}"
    if len(rows) > share * count:
        reasons = some((f"{item}: {cause}" for item, cause in rows), 5, "\n")
        raise ViewbenchError(f"{summary}. That is more than render.rejects.share, {share}:\n{reasons}")
    if rows:
        say(summary)


def render(stage: Stage) -> None:
    settings, manifest = stage.settings("render", RenderSettings), Manifest.read(layout.MANIFEST)
    stage.start(layout.MANIFEST, by_item=True)
    code, spare = read_json(layout.FINGERPRINTS / "render")["inputs"], workspace_root() / SPARE
    rejects = {e.id: cause for e in manifest.objects if (cause := settings.rejects.refusal(e.id, e.size))}
    wanted, tasks, stored, cache = [], {}, archived(layout.RENDERS), stage.machine.objaverse
    for entry in (each for each in manifest.objects if each.id not in rejects):
        path = entry.file(cache)
        for rendering, rotation in _plan(entry, settings, code):
            wanted.append(rendering)
            if rendering.folder not in stored[rendering.archive or ""]:
                file = single_archive(spare, rendering.folder)
                tasks[file.name] = Task(
                    partial(_render, rendering, path, settings.quality, rotation, file), file, entry.id
                )
    say(f"rendering {len(unfinished(tasks))} of {len(wanted)} sets of views")
    if unfinished(tasks):
        blender_environment()  # now, so that installing it counts against no object's time
    workers = workers_for(stage, settings.device == "gpu", settings.rejects.seconds)
    rejects |= {tasks[key].name: cause for key, cause in workers.attempt(tasks, "rendering").items()}
    rejects |= manifest.rejects | _faulty(stage, manifest.renderings)
    _report(manifest, rejects, settings.rejects.share)

    existing, kept = ([each for each in group if each.id not in rejects] for group in (manifest.renderings, wanted))
    check_splits(manifest.dataset, [each.split for each in (*existing, *kept)], "after the rejects")
    remove(layout.RENDERS / INDEX)
    if moved := update_archives(layout.RENDERS, kept, spare):
        say(f"{moved} sets of views are not wanted now. They wait in {SPARE}, which you may delete")
    write_index(layout.RENDERS, manifest.dataset, [*existing, *kept])
    with suppress(OSError):  # it is not empty
        spare.rmdir()
