import csv
import functools
import multiprocessing
import os
import re
import shlex
import socket
import subprocess
import warnings
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import trimesh
from ruamel.yaml import YAML
from scipy.ndimage import gaussian_filter
from typer.testing import CliRunner

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import to_bytes, write_image
from viewbench.core.settings import read_yaml
from viewbench.datasets.packed import PackedViews
from viewbench.datasets.sixview import SixViews
from viewbench.geometry.cameras import six_view_rig
from viewbench.geometry.raycast import first_hits
from viewbench.pipelines.cli import app

REPOSITORY = Path(__file__).parents[1]
INRIA = "graphdeco-inria/gaussian-splatting/issues"


def user_report(thread):
    return pytest.mark.user_report(f"https://github.com/{thread}")


def run(*command, cwd=None, ok=True):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def cli(*words, cwd=".", ok=True):
    """As `run("viewbench", ...)`, but in this process, which has paid for the imports. So has its workers' parent."""
    multiprocessing.set_forkserver_preload(["torch._dynamo", "diffusers", "numba", "trimesh"])
    with chdir(cwd), patch("viewbench.pipelines.fanout.START_METHOD", "forkserver"):
        done = CliRunner().invoke(app, [str(word) for word in words])
    if done.exception is not None and not isinstance(done.exception, ViewbenchError | SystemExit):
        raise done.exception
    assert (done.exit_code == 0) == ok, f"{done.output}{done.exception}"
    return SimpleNamespace(stdout=done.stdout, stderr=f"{done.stderr}{done.exception or ''}")


def smoke_workspace(folder, *options):
    """On one core, since the tests' workers fill the others."""
    cli("init", folder, "--preset", "smoke", *options)
    set_params(folder, {"machine.workers": 1, "compute.threads": 1})
    return folder


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def photo(seed, height=40, width=48):
    smooth = gaussian_filter(np.random.default_rng(seed).normal(size=(height, width, 3)), (2, 2, 0))
    return to_bytes(0.5 + 1.5 * smooth)


def noisy(picture, level, seed=0):
    return to_bytes(picture / 255 + np.random.default_rng(seed).normal(0, level, picture.shape))


def folder_of(path, pictures):
    for name, picture in pictures.items():
        write_image(path / f"{name}.png", picture)
    return path


def chiral():
    """Three arms of different lengths, along +x, +y and +z: no turn makes it its mirror image."""
    arms = [((0, 0, 0), size) for size in ((4, 1, 1), (1, 3, 1), (1, 1, 2))]
    mesh = trimesh.boolean.union([trimesh.creation.box(bounds=bounds) for bounds in arms])
    return mesh.apply_translation(-mesh.bounds.mean(0)).apply_scale(1 / np.linalg.norm(mesh.extents))


def cast_views(mesh, size, colour=(0.8, 0.3, 0.1), camera="orthographic"):
    """Six views by ray casting, with no Blender."""
    hit, _, normals = first_hits(mesh, six_view_rig(size, camera))
    pixels = np.zeros((2, *hit.shape, 4))
    pixels[0, hit] = np.column_stack([(normals + 1) / 2, np.ones(len(normals))])
    pixels[1, hit] = (*colour, 1)
    return SixViews(to_bytes(pixels), camera)


def packed(views):
    rows = [{"pixels": each.pixels, "zoom": 1} for each in views]
    return PackedViews([str(row) for row in range(len(rows))], [each.camera for each in views], rows)


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def set_params(workspace, changes):
    """Change params.yaml by dotted keys."""
    params = read_yaml(workspace / "params.yaml")
    for path, value in changes.items():
        *parents, key = path.split(".")
        functools.reduce(dict.__getitem__, parents, params)[key] = value
    YAML().dump(params, workspace / "params.yaml")


def repro_apart(workspace, *targets):
    """The stages that really ran."""
    return set(re.findall(r"Running stage '(.*)'", run("dvc", "repro", *targets, cwd=workspace).stdout))


def repro(workspace, *targets):
    """The same, with DVC and its stages in this process: most of a small stage's time goes to its imports."""
    from dvc.repo import Repo

    ran = set()

    def run_here(stage, dry=False, run_env=None):
        ran.add(stage.addressing)
        cli(*shlex.split(stage.cmd)[1:], cwd=stage.wdir)

    with chdir(workspace), patch("dvc.stage.run.cmd_run", run_here), Repo() as repo:
        repo.reproduce(list(targets) or ["dvc.yaml"])
    return {name.rpartition(":")[2] for name in ran}


def plain_lpips(backbone):
    """The package's own model, on a random backbone. Its file of heads is in a format that torch must unpickle."""
    import lpips

    with warnings.catch_warnings(action="ignore"), patch.dict(os.environ, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"):
        return lpips.LPIPS(net=backbone, pnet_rand=True, verbose=False)
