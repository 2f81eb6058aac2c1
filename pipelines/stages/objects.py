"""Generate the objects or list the user's, and record their splits."""

from pathlib import Path

from viewbench.core.files import atomic_folder, file_digest
from viewbench.core.progress import progress
from viewbench.datasets.generated import generate_object, object_id
from viewbench.datasets.objects import ObjectSettings, find_objects, write_manifest
from viewbench.geometry.meshes import write_mesh
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage


def objects(stage: Stage) -> None:
    settings = stage.settings("objects", ObjectSettings)
    stage.start(layout.FINGERPRINTS / "objects")
    with atomic_folder(layout.OBJECTS) as out:
        if settings.folder is not None:
            folder = Path(settings.folder).expanduser()
            dataset, found = folder.resolve().name, find_objects(folder)
        else:
            dataset, found = "generated", {}
            for index in progress(range(settings.count), "generating objects"):
                item = object_id(settings.seed, index)
                write_mesh(out / f"{item}.glb", generate_object(settings.seed, index))
                found[item] = layout.OBJECTS / f"{item}.glb", file_digest(out / f"{item}.glb")
        write_manifest(out / layout.MANIFEST.name, dataset, found, settings)
