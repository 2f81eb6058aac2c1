"""viewbench init"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import list_items, remove
from viewbench.core.progress import say
from viewbench.core.seeds import unit_hash
from viewbench.core.settings import read_yaml
from viewbench.datasets.objects import OBJECT_SUFFIXES
from viewbench.datasets.scenes.formats import capture_digest, captures_in
from viewbench.pipelines.params import read_params

PACKAGE = Path(__file__).parent.parent
IGNORED = "/outputs/\n/work/\n/mlflow.db*\n/mlartifacts/\n/dvc_plots/\n"
TEST_OBJECTS, MOST_FOR_TESTS = 40, 0.2


def overlay(values: Any, changes: dict[str, Any]) -> None:
    """Apply a preset, in which the value `drop` removes a key."""
    for key, value in changes.items():
        if value == "drop":
            del values[key]
        elif isinstance(value, dict) and isinstance(values[key], dict):
            overlay(values[key], value)
        elif isinstance(value, list):
            values[key][:] = value  # in place, which keeps the list on its line
        else:
            values[key] = value


def _object_settings(folder: Path, preset: dict[str, Any]) -> dict[str, Any]:
    """A small set gives a larger share to testing, and at least one object to each side."""
    if not folder.is_dir():
        raise ViewbenchError(f"{folder}: --objects must be a folder")
    positions = sorted(unit_hash("split", item) for item in list_items(folder, OBJECT_SUFFIXES))
    if len(positions) < 2:
        raise ViewbenchError(f"{folder}: holds one object; it takes one to train on and one to test")
    share = max(preset["test_share"], min(TEST_OBJECTS / len(positions), MOST_FOR_TESTS))
    count = max(1, round(share * len(positions)))
    test = round((positions[count - 1] + positions[count]) / 2, 8)
    validation = preset["validation_share"] if test + preset["validation_share"] < positions[-1] else 0
    say(f"{folder}: {len(positions)} objects, of which {count} are for testing")
    return {"folder": str(folder.resolve()), "test_share": test, "validation_share": validation}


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
    (folder / ".gitignore").write_text(IGNORED)
    _run(folder, "git", "init", "--quiet")
    _run(folder, sys.executable, "-m", "dvc", "init", "--quiet")
    (folder / ".dvc/config").write_text("[core]\n    analytics = false\n    check_update = false\n")
    # `dvc exp` needs a commit, and an author for its own.
    for setting, stand_in in (("user.name", "viewbench"), ("user.email", "viewbench@localhost")):
        if subprocess.run(["git", "config", setting], cwd=folder, capture_output=True).returncode:
            _run(folder, "git", "config", setting, stand_in)
    _run(folder, "git", "add", "--all")
    _run(folder, "git", "commit", "--quiet", "--message", "Start a viewbench workspace")


def make_workspace(folder: Path, preset: str, objects: Path | None, scenes: list[Path]) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ViewbenchError(f"{folder}: exists already, and is not an empty folder")
    yaml = YAML()
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    params = yaml.load(PACKAGE / "templates/params.yaml.in")
    if preset != params["preset"]:
        overlay(params, read_yaml(PACKAGE / f"presets/{preset}.yaml"))
    if objects is not None:
        overlay(params["objects"], _object_settings(objects, params["objects"]))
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
