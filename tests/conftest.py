import os
import sys
from pathlib import Path

import pytest

# On a busy machine, OpenMP threads that spin while they wait make torch many times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests' workers fill the cores already


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    from viewbench.pipelines.launch import ENVIRONMENT

    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("dvc-site")))
        for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT", "PYTHONDONTWRITEBYTECODE"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def real_data():
    """Real objects and captures, which their licences keep out of the repository."""
    folder = Path(os.environ.get("VIEWBENCH_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("set VIEWBENCH_TEST_DATA to run the tests on real data")
    return folder


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


def pytest_collection_modifyitems(items):
    """One worker starts on the shared workspace at once, while the other takes long tests that do not wait for it."""
    waiting = {item.path for item in items if "finished" in item.fixturenames}
    items.sort(
        key=lambda item: (
            0
            if item.path.name == "test_pipeline.py"
            else 2
            if item.path in waiting
            else 1
            if item.path.parent.name in ("datasets", "trainers")
            else 3
        )
    )
