"""A benchmark's inputs, in plain files, for code that knows nothing of viewbench."""

import shutil
from contextlib import chdir
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder, copy_into, write_record
from viewbench.core.progress import progress
from viewbench.core.settings import read_yaml
from viewbench.datasets.renderings import MESH, SPLITS, first_of_each, read_index
from viewbench.datasets.sixview import view_path
from viewbench.pipelines import layout


def _made(path: Path, stage: str) -> Path:
    if not path.exists():
        raise ViewbenchError(f"{path}: is not there yet; run 'dvc repro {stage}' in the workspace first")
    return path


def export_objects(workspace: Path, size: int, out: Path) -> None:
    """Training and validation objects whole; of a test object, only its front view and the cameras."""
    truth = _made(workspace / layout.TRUTH, "pack")
    dataset, renderings = read_index(workspace / layout.SPLIT)
    entries = first_of_each(renderings).values()
    splits = {str(split): [entry.id for entry in entries if entry.split == split] for split in SPLITS}
    write_record(out / "split.json", "split", {"dataset": dataset, "resolution": size, **splits})
    for entry in progress(entries, "exporting"):
        (folder := out.resolve() / entry.split / entry.id).mkdir(parents=True, exist_ok=True)
        if entry.split == "test":
            for file in (
                view_path(truth / "views" / entry.id, "rgb", "front"),
                truth / "views" / entry.id / "cameras.json",
            ):
                shutil.copyfile(file, folder / file.name)
            continue
        with chdir(workspace):  # where the index's paths start
            (rendered := entry.views()).resized(size).write(folder)
            with entry.files() as files:
                depths = files.glob("depth_*.png") if (rendered.size, entry.zoom) == (size, 1) else ()
                for file in (*files.glob(MESH), *depths):
                    shutil.copyfile(file, folder / file.name)


def export_scenes(workspace: Path, names: list[str], out: Path) -> None:
    for name in names:
        copy_into(_made(workspace / layout.SCENES / name, "scene"), out / name)


def export_benchmark(workspace: Path, benchmark: str, out: Path) -> None:
    params = read_yaml(workspace / layout.PARAMS)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise ViewbenchError(f"{out}: exists already; choose a new folder")
    with atomic_folder(out.resolve()) as folder:
        if benchmark == "splatting":
            export_scenes(workspace, list(params["splatting"]["scenes"]), folder)
        else:
            export_objects(workspace, params["multiview"]["model"]["resolution"], folder)
            copy_into(workspace / layout.TRUTH, folder / "truth")
