"""viewbench render"""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from viewbench.core.errors import ViewbenchError, some
from viewbench.core.files import copy_into, read_record, write_record
from viewbench.datasets.blender.objects import RenderSettings, render_object
from viewbench.datasets.objects import find_objects
from viewbench.datasets.sixview import view_path
from viewbench.pipelines.fanout import core_count, fan_out

SOURCE = "source.json"


def _render(
    item: str, path: Path, out: Path, settings: RenderSettings, threads: int, source: Mapping[str, object]
) -> None:
    """File by file, as one object's folder may hold another's. The record comes last, and marks it as whole."""
    with tempfile.TemporaryDirectory() as scratch:
        render_object(item, path, Path(scratch, "views"), settings, threads)
        write_record(out / SOURCE, "render-source", {})
        copy_into(Path(scratch, "views"), out)
    write_record(out / SOURCE, "render-source", source)


def render_all(objects: Path, out: Path, settings: RenderSettings, workers: int | None, overwrite: bool) -> None:
    if objects.is_dir() and out.resolve().is_relative_to(objects.resolve()):
        raise ViewbenchError(
            f"{out}: lies in {objects}, where its meshes would be taken for objects; choose another place"
        )
    found, waiting, taken = find_objects(objects), {}, []
    for item, (path, sha256) in found.items():
        folder, source = out / item, {"sha256": sha256, "settings": settings.model_dump()}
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
    tasks = {
        item: partial(_render, item, path, out / item, settings, threads, s) for item, (path, s) in waiting.items()
    }
    fan_out(tasks, "rendering", workers)
    print(
        f"Rendered {len(waiting)} of {len(found)} objects to {out}"
        + "; the rest were there" * (len(waiting) < len(found))
    )
