"""viewbench render"""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from viewbench.core.errors import ViewbenchError, some
from viewbench.core.files import copy_into, read_record, write_csv, write_record
from viewbench.core.images import Array
from viewbench.core.machine import core_count
from viewbench.core.progress import say
from viewbench.datasets.blender.environment import blender_environment
from viewbench.datasets.blender.objects import RenderSettings, render_object
from viewbench.datasets.objects import find_objects
from viewbench.datasets.references import total_size
from viewbench.datasets.sixview import view_path
from viewbench.geometry.cameras import Axis, upright
from viewbench.pipelines.fanout import Task, Workers, reason

SOURCE, REJECTS = "source.json", "rejects.csv"


def _render(
    path: Path, out: Path, settings: RenderSettings, rotation: Array, threads: int, source: Mapping[str, object]
) -> None:
    """File by file, as one object's folder may hold another's. The record comes last, and marks it as whole."""
    with tempfile.TemporaryDirectory() as scratch:
        render_object(path, Path(scratch, "views"), settings.quality, settings.cameras[0], rotation, threads)
        write_record(out / SOURCE, "render-source", {})
        copy_into(Path(scratch, "views"), out)
    write_record(out / SOURCE, "render-source", source)


def render_all(
    objects: Path, out: Path, settings: RenderSettings, up: Axis, workers: int | None, overwrite: bool
) -> None:
    if objects.is_dir() and out.resolve().is_relative_to(objects.resolve()):
        raise ViewbenchError(
            f"{out}: lies in {objects}, where its meshes would be taken for objects; choose another place"
        )
    found, waiting, taken = find_objects(objects), {}, []
    recorded = settings.model_dump(mode="json", exclude={"rejects", "turns"}) | {"up": up}
    for item, (path, sha256) in found.items():
        folder, source = out / item, {"sha256": sha256, "settings": recorded}
        before = read_record(folder / SOURCE, "render-source") if (folder / SOURCE).exists() else None
        if before != source or overwrite:
            waiting[item] = path, source
            if before or (
                before is None and any(p.exists() for p in (folder / "mesh.glb", view_path(folder, "rgb", "front")))
            ):
                taken.append(item)
    if taken and not overwrite:
        raise ViewbenchError(f"{out}: holds other renders of {some(taken)}; choose another place, or pass --overwrite")
    workers = min(workers or core_count(), max(len(waiting), 1))
    threads = max(1, core_count() // workers)
    rejects = {
        item: cause for item, (p, _) in waiting.items() if (cause := settings.rejects.refusal(item, total_size(p)))
    }
    tasks = {
        item: Task(partial(_render, path, out / item, settings, settings.rotation(item) @ upright(up), threads, source))
        for item, (path, source) in waiting.items()
        if item not in rejects
    }
    blender_environment()  # now, so that installing it counts against no object's time
    rejects |= Workers(workers, settings.device == "gpu", settings.rejects.seconds).attempt(tasks, "rendering")
    there = "; the rest were there" * (len(waiting) < len(found) and not rejects)
    print(f"Rendered {len(waiting) - len(rejects)} of {len(found)} objects to {out}{there}")
    if rejects or (out / REJECTS).exists():
        rows = [(item, reason(cause, item, found[item][0])) for item, cause in sorted(rejects.items())]
        write_csv(out / REJECTS, ("id", "reason"), rows)
    if rejects:
        summary = f"{len(rejects)} rejected, and listed in {out / REJECTS}:\n" + some(rejects.values(), 20, "\n")
        if len(rejects) > settings.rejects.share * len(found):
            raise ViewbenchError(summary)
        say(summary)
