import shutil

import pytest
from filelock import FileLock
from helpers import repro, run, smoke_workspace


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """A workspace after DVC has run the smoke preset. Tests that change it take `workspace`."""
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent  # by pytest-xdist's workers
    with FileLock(shared / "smoke.lock"):
        if not (folder := shared / "my workspace").exists():
            smoke_workspace(folder)
            repro(folder)
            run("git", "add", "--all", cwd=folder)
            run("git", "commit", "--message", "Run", cwd=folder)
    return folder


@pytest.fixture
def workspace(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")
