"""viewbench init"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import file_stamp, list_items, remove, visible_files
from viewbench.core.images import IMAGE_SUFFIXES
from viewbench.core.progress import say
from viewbench.core.settings import read_yaml
from viewbench.datasets.objaverse import read_uids
from viewbench.datasets.objects import OBJECT_SUFFIXES, ObjectSettings
from viewbench.datasets.render_sets import read_render_set, readable
from viewbench.datasets.scenes.formats import capture_digest, captures_in
from viewbench.datasets.tryon.layouts import Garments, open_set
from viewbench.geometry.mesh_files import MESH_SUFFIXES
from viewbench.pipelines.params import read_params

PACKAGE = Path(__file__).parent.parent
IGNORED = "/outputs/\n/work/\n/mlflow.db*\n/mlartifacts/\n/dvc_plots/\n"
TEST_OBJECTS, MOST_FOR_TESTS = 40, 0.2
ENOUGH_FAMILIES = 30  # of names, for each split to get some


def overlay(values: Any, changes: dict[str, Any]) -> None:
    """Apply a preset, in which the value `drop` removes a key."""
    for key, value in changes.items():
        if value == "drop":
            del values[key]
        elif isinstance(value, dict) and isinstance(values[key], dict):
            overlay(values[key], value)
        elif isinstance(value, list) and isinstance(values[key], list):
            values[key][:] = value  # in place, which keeps the list on its line
        else:
            values[key] = value


def apply_preset(params: Any, name: str) -> None:
    if name != "quick":
        changes = read_yaml(PACKAGE / f"presets/{name}.yaml")
        apply_preset(params, changes.pop("base", "quick"))
        overlay(params, changes)


@dataclass(frozen=True)
class Sources:
    objects: Path | None = None
    uids: Path | None = None
    renders: Path | None = None
    test_objects: Path | None = None
    images: Path | None = None
    tryon: Path | None = None
    fabrics: Path | None = None


def _mesh_ids(folder: Path, option: str) -> list[str]:
    if not folder.is_dir():
        raise ViewbenchError(f"{folder}: {option} must be a folder")
    return list(list_items(folder, OBJECT_SUFFIXES))


def _shares(source: Path, items: list[str], settings: ObjectSettings) -> dict[str, float]:
    """A small set gives a larger share to testing, and at least one object to each side."""
    positions = sorted(map(settings.position, set(items)))
    if len(positions) < 2:
        raise ViewbenchError(f"{source}: holds one object; it takes one to train on and one to test")
    share = max(settings.test_share, min(TEST_OBJECTS / len(positions), MOST_FOR_TESTS))
    count = max(1, round(share * len(positions)))
    test = round((positions[count - 1] + positions[count]) / 2, 8)
    say(f"{source}: {len(positions)} objects, of which {count} are for testing")
    validation = settings.validation_share if test + settings.validation_share < positions[-1] else 0
    return {"test_share": test, "validation_share": validation}


def _use_renders(params: Any, folder: Path) -> list[str]:
    renderings = read_render_set(folder, file_stamp)[0]
    params["objects"]["renders"] = str(folder.resolve())
    params["render"]["cameras"][:] = sorted({each.camera for each in renderings})
    if "perspective" in params["render"]["cameras"] and params["multiview"]["model"]["fill"] is None:
        params["multiview"]["model"]["fill"] = 0.75
    if (size := next(readable(renderings)).size) < (needed := params["multiview"]["model"]["resolution"]):
        raise ViewbenchError(f"{folder}: is rendered at {size} px, and this preset's model needs {needed}")
    frame = "each view's own frame" if renderings[0].own_frames else "the front camera's frame"
    say(f"{folder}: {' and '.join(params['render']['cameras'])} views of {size} px, with normals in {frame}")
    return [each.id for each in renderings]


def _use_sources(params: Any, sources: Sources) -> None:
    objects, given = params["objects"], [path for path in (sources.objects, sources.uids, sources.renders) if path]
    if len(given) > 1:
        raise ViewbenchError("give only one of --objects, --uids and --renders")
    if given:
        objects["objaverse"]["categories"].clear()
    items, sets = [], params["fields"]["sets"]
    if sources.images is not None:
        if not sources.images.is_dir():
            raise ViewbenchError(f"{sources.images}: --images must be a folder")
        list_items(sources.images, IMAGE_SUFFIXES)  # names what is wrong with it
        sets["images"]["folder"] = str(sources.images.resolve())
    if sources.objects is not None:
        items, objects["folder"] = _mesh_ids(sources.objects, "--objects"), str(sources.objects.resolve())
        if any(file.suffix.lower() in MESH_SUFFIXES for file in visible_files(sources.objects)):
            for each in (each for each in sets.values() if each["kind"] != "images"):
                each["folder"] = objects["folder"]
                if len(set(map(ObjectSettings(split_by="name").position, items))) >= ENOUGH_FAMILIES:
                    each["split_by"] = "name"  # the fields have no check for duplicates
    if sources.uids is not None:
        items, objects["objaverse"]["uids"] = read_uids(sources.uids), str(sources.uids.resolve())
    if sources.renders is not None:
        items = _use_renders(params, sources.renders)
    if sources.test_objects is not None:
        _mesh_ids(sources.test_objects, "--test-objects")
        objects["test_folder"] = str(sources.test_objects.resolve())
    elif given:
        objects.update(_shares(given[0], items, ObjectSettings.parse(objects, "")))


def _use_tryon(tryon: Any, sources: Sources) -> None:
    if sources.tryon is not None:
        if sources.fabrics is not None:
            raise ViewbenchError("give only one of --tryon and --fabrics")
        garments: Garments = "worn" if (sources.tryon / "train_poses.txt").exists() else "product"
        open_set(sources.tryon, garments)  # names what is wrong with it
        tryon["data"].update(folder=str(sources.tryon.resolve()), garments=garments)
        tryon["training"]["swap_colours"] = False
        for shape in (tryon[part]["shape"] for part in ("base", "super")):
            shape["pixel_attention"] *= 2  # real garments fill more of their pictures
    if sources.fabrics is not None:
        list_items(sources.fabrics, IMAGE_SUFFIXES)
        tryon["data"]["figures"]["photos"] = str(sources.fabrics.resolve())


def _scene_names(scenes: list[Path]) -> dict[str, str]:
    names: dict[str, str] = {}
    for scene in dict.fromkeys(each.resolve() for path in scenes for each in captures_in(path) or [path]):
        capture_digest(scene)  # names what is wrong with it
        name = (
            re.sub(r"[^A-Za-z0-9]+", "_", (scene if scene.is_dir() else scene.parent).name).strip("_")[:50] or "scene"
        )
        names[f"{name}_{len(names) + 1}" if name in names else name] = str(scene)
    return names


def _run(folder: Path, *command: str) -> None:
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise ViewbenchError(f"{folder}: `{' '.join(command)}` failed: {done.stderr.strip() or done.stdout.strip()}")


def _set_up(folder: Path, yaml: YAML, params: Any) -> None:
    yaml.dump(params, folder / "params.yaml")
    read_params(folder / "params.yaml")
    shutil.copyfile(PACKAGE / "templates/dvc.yaml.in", folder / "dvc.yaml")
    for name in ("fields", "transparent", "tryon"):
        (folder / "pipelines" / name).mkdir(parents=True)
        shutil.copyfile(PACKAGE / f"templates/{name}.yaml.in", folder / "pipelines" / name / "dvc.yaml")
    (folder / ".gitignore").write_text(IGNORED)
    _run(folder, "git", "init", "--quiet")
    _run(folder, sys.executable, "-m", "dvc", "init", "--quiet")
    (folder / ".dvcignore").write_text("/src\n")  # a copy of the code holds a dvc.yaml
    (folder / ".dvc/config").write_text("[core]\n    analytics = false\n    check_update = false\n")
    # `dvc exp` needs a commit, and an author for its own.
    for setting, stand_in in (("user.name", "viewbench"), ("user.email", "viewbench@localhost")):
        if subprocess.run(["git", "config", setting], cwd=folder, capture_output=True).returncode:
            _run(folder, "git", "config", setting, stand_in)
    _run(folder, "git", "add", "--all")
    _run(folder, "git", "commit", "--quiet", "--message", "Start a viewbench workspace")


def make_workspace(folder: Path, preset: str, sources: Sources, scenes: list[Path]) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ViewbenchError(f"{folder}: exists already, and is not an empty folder")
    yaml = YAML()
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    params = yaml.load(PACKAGE / "templates/params.yaml.in")
    apply_preset(params, preset)
    _use_sources(params, sources)
    _use_tryon(params["tryon"], sources)
    if names := _scene_names(scenes):
        parents = {Path(path).parent.name for path in names.values()}
        params["splatting"]["dataset"] = (parents.pop() if len(parents) == 1 else "") or "captures"
        params["splatting"]["scenes"].clear()
        params["splatting"]["scenes"].update(names)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        _set_up(folder, yaml, params)
    except BaseException:
        for made in folder.iterdir():
            remove(made)
        raise
