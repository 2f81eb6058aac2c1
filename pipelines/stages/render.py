"""Render each object's six views."""

from functools import partial
from pathlib import Path

from viewbench.core.files import atomic_folder, copy_into, digest
from viewbench.datasets.blender.objects import RenderSettings, render_object
from viewbench.datasets.objects import read_manifest
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import fan_out
from viewbench.pipelines.stages.context import Stage


def render(stage: Stage) -> None:
    settings = stage.settings("render", RenderSettings)
    work, entries = stage.start(layout.MANIFEST, by_item=True), read_manifest(layout.MANIFEST)[1]
    places = {entry.id: work / digest(entry.id, entry.sha256) for entry in entries}
    waiting = [entry for entry in entries if not places[entry.id].exists()]
    tasks = {e.id: partial(render_object, e.id, Path(e.path), places[e.id], settings) for e in waiting}
    fan_out(tasks, "rendering", stage.workers)
    with atomic_folder(layout.RENDERS) as out:
        for item, place in places.items():
            copy_into(place, out / item)
