"""Generate, list or download the objects, and record their splits."""

from dataclasses import replace
from pathlib import Path

from viewbench.core.errors import ViewbenchError, some
from viewbench.core.files import atomic_folder, file_digest
from viewbench.core.progress import progress
from viewbench.datasets.generated import generate_object, object_id
from viewbench.datasets.objaverse import Objaverse
from viewbench.datasets.objects import Manifest, ObjectEntry, ObjectSettings, check_splits, find_objects
from viewbench.datasets.references import total_size
from viewbench.datasets.render_sets import read_render_set
from viewbench.geometry.cameras import Axis
from viewbench.geometry.meshes import write_mesh
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage


def _listed(folder: Path, up: Axis) -> list[ObjectEntry]:
    found = find_objects(folder).items()
    return [ObjectEntry(item, file.as_posix(), sha, total_size(file), "test", up) for item, (file, sha) in found]


def _source(settings: ObjectSettings, cache: Path, out: Path) -> Manifest:
    """The splits are set afterwards."""
    if settings.folder is not None:
        return Manifest((folder := Path(settings.folder).expanduser()).resolve().name, _listed(folder, settings.up), [])
    if settings.renders is not None:
        return Manifest((folder := Path(settings.renders).expanduser()).resolve().name, [], *read_render_set(folder))
    if settings.objaverse.used:
        pins = Objaverse(cache).obtain(settings.objaverse, layout.PINS).items()
        entries = [
            ObjectEntry(
                uid, p.path, p.sha256, (cache / p.path).stat().st_size, "test", settings.up, p.licence, p.author
            )
            for uid, p in pins
        ]
        return Manifest("objaverse", entries, [])
    entries = []
    for index in progress(range(settings.count), "generating objects"):
        write_mesh(file := out / f"{object_id(settings.seed, index)}.glb", generate_object(settings.seed, index))
        path = (layout.OBJECTS / file.name).as_posix()
        entries.append(ObjectEntry(file.stem, path, file_digest(file), file.stat().st_size, "test"))
    return Manifest("generated", entries, [])


def objects(stage: Stage) -> None:
    settings = stage.settings("objects", ObjectSettings)
    stage.start(layout.FINGERPRINTS / "objects")
    with atomic_folder(layout.OBJECTS) as out:
        source = _source(settings, stage.machine.objaverse, out)
        dataset, entries = source.dataset, [replace(each, split=settings.split_of(each.id)) for each in source.objects]
        # What another workspace tested on is never trained on. It may be that workspace's own test folder.
        renderings = [
            each if each.split == "test" else replace(each, split=settings.split_of(each.id))
            for each in source.renderings
            if each.split != "test" or settings.test_folder is None
        ]
        if settings.test_folder is not None:
            tests = _listed(folder := Path(settings.test_folder).expanduser(), settings.test_up)
            if both := {e.id for e in tests} & ({e.id for e in entries} | {r.id for r in renderings}):
                raise ViewbenchError(f"{folder}: has ids that the training objects have too: {some(sorted(both))}")
            dataset, entries = folder.resolve().name, entries + tests
        check_splits(dataset, [e.split for e in entries] + [r.split for r in renderings], "by their ids")
        Manifest(dataset, entries, renderings, source.rejects).write(out / layout.MANIFEST.name)
