"""At the model's resolution: pack the training views into one array, and set the test objects' truth apart."""

import shutil

from viewbench.core.files import atomic_folder
from viewbench.datasets.objects import read_manifest
from viewbench.datasets.packed import pack_views
from viewbench.datasets.sixview import SixViews
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage


def pack(stage: Stage) -> None:
    size, entries = int(stage.value("multiview.model.resolution")), read_manifest(layout.MANIFEST)[1]
    stage.start(layout.MANIFEST)
    with atomic_folder(layout.PACKED) as out:
        pack_views({entry.id: layout.RENDERS / entry.id for entry in entries if entry.split == "train"}, size, out)
    with atomic_folder(layout.TRUTH) as out:
        for item in (entry.id for entry in entries if entry.split == "test"):
            SixViews.read(layout.RENDERS / item).resized(size).write(out / "views" / item)
            (out / "meshes" / item).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(layout.RENDERS / item / "mesh.glb", out / f"meshes/{item}.glb")
