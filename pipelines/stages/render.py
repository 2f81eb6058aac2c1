"""Render each object's six views, into archives that outlast a change of the objects or their splits."""

import tempfile
from functools import partial
from pathlib import Path

from viewbench.core.errors import MachineError, ViewbenchError, some
from viewbench.core.files import digest, write_csv
from viewbench.core.images import Array
from viewbench.core.progress import say
from viewbench.datasets.blender.objects import Quality, RenderSettings, render_object
from viewbench.datasets.objects import Manifest, check_splits
from viewbench.datasets.renderings import Rendering, archived, shelve, update_archives, write_archive, write_index
from viewbench.geometry.cameras import upright
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task, reason, unfinished
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import workers_for

REJECTS = layout.RENDERS / "rejects.csv"


def _render(rendering: Rendering, path: Path, quality: Quality, rotation: Array, out: Path) -> None:
    if not path.is_file():
        raise MachineError(f"{path}: is gone; for Objaverse, run `viewbench download`")
    with tempfile.TemporaryDirectory() as scratch:
        render_object(path, views := Path(scratch, "views"), quality, rendering.camera, rotation)
        write_archive(out, ((f"{rendering.folder}/{file.name}", file.read_bytes()) for file in sorted(views.iterdir())))


def render(stage: Stage) -> None:
    settings, manifest = stage.settings("render", RenderSettings), Manifest.read(layout.MANIFEST)
    work, stored, quality = stage.start(layout.MANIFEST, by_item=True), archived(layout.RENDERS), settings.quality
    rejects = {e.id: cause for e in manifest.objects if (cause := settings.rejects.refusal(e.id, e.size))}
    wanted, tasks, cache = [], {}, stage.machine.objaverse
    for entry in (each for each in manifest.objects if each.id not in rejects):
        path, trains = cache / entry.path if entry.licence else Path(entry.path), entry.split == "train"
        for camera in settings.cameras if trains else settings.cameras[:1]:
            for turn in range(settings.turns if trains else 1):
                rotation = settings.rotation(entry.id, turn) @ upright(entry.up)
                key = digest(
                    stage.code, entry.id, entry.sha256, quality.model_dump(), camera, rotation.round(9).tolist()
                )
                wanted.append(rendering := shelve(Rendering(entry.id, entry.split, camera, key, ""), layout.RENDERS))
                if rendering.folder not in stored[rendering.archive or ""]:
                    file = work / f"{key}.zip"
                    tasks[key] = Task(partial(_render, rendering, path, quality, rotation, file), file, entry.id)
    say(f"rendering {len(unfinished(tasks))} of {len(wanted)} sets of views")
    workers = workers_for(stage, quality.device == "gpu", settings.rejects.seconds)
    rejects |= {tasks[key].name: cause for key, cause in workers.attempt(tasks, "rendering").items()}

    kept = [each for each in wanted if each.id not in rejects]
    update_archives(layout.RENDERS, kept, {key: work / f"{key}.zip" for key in tasks})
    rows = [(e.id, e.split, reason(rejects[e.id], e.id, e.path)) for e in manifest.objects if e.id in rejects]
    write_csv(REJECTS, ("id", "split", "reason"), rows)
    summary = f"{len(rows)} of {len(manifest.objects)} objects were rejected, and are listed in {REJECTS}"
    if len(rows) > settings.rejects.share * len(manifest.objects):
        reasons = some((f"{item}: {cause}" for item, _, cause in rows), 5, "\n")
        raise ViewbenchError(f"{summary}. That is more than render.rejects.share, {settings.rejects.share}:\n{reasons}")
    if rows:
        say(summary)
    check_splits(manifest.dataset, [each.split for each in (*manifest.renderings, *kept)], "after the rejects")
    write_index(layout.RENDERS, manifest.dataset, [*manifest.renderings, *kept])
