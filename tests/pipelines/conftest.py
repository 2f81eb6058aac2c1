import shutil

import pytest
from helpers import run


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A workspace after a real `dvc repro` of the smoke preset. Tests that change it take `workspace`."""
    folder = tmp_path_factory.mktemp("smoke") / "my workspace"
    run("viewbench", "init", folder, "--preset", "smoke")
    run("dvc", "repro", cwd=folder)
    run("git", "add", "--all", cwd=folder)
    run("git", "commit", "--message", "Run", cwd=folder)
    return folder


@pytest.fixture
def workspace(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")
