"""Blender's own environment. Each bpy wheel is built for one Python, which is not the one that viewbench runs on."""

import os
import subprocess
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from viewbench.core.errors import MachineError
from viewbench.core.files import atomic, file_digest
from viewbench.core.progress import say

PYTHON = "3.13"
LOCK = Path(__file__).with_name("requirements.lock")


def _uv(*arguments: object, offline: bool = False) -> subprocess.CompletedProcess[str]:
    # pyenv's shims run no version but the chosen one.
    environment = os.environ | {"PYENV_VERSION": PYTHON} | ({"UV_OFFLINE": "1"} if offline else {})
    return subprocess.run([find_uv_bin(), *map(str, arguments)], capture_output=True, text=True, env=environment)


def _obtain(what: str, *arguments: object) -> None:
    say(f"Installing {what}, once")
    if (done := _uv(*arguments, offline=os.environ.get("HF_HUB_OFFLINE") == "1")).returncode:
        raise MachineError(
            f"{what} cannot be installed. Without internet, see `viewbench download`\n{done.stderr.strip()}"
        )


def _find_python() -> str:
    return _uv("python", "find", "--system", "--no-project", PYTHON).stdout.strip()


def blender_environment() -> tuple[str, Path]:
    """Its interpreter, and the folder of its packages, which can be moved. What is missing is installed."""
    folder = Path(os.environ.get("VIEWBENCH_BLENDER") or user_cache_path("viewbench") / "blender")
    packages = folder / file_digest(LOCK)[:16]
    if not ((python := _find_python()) and packages.exists()):
        with FileLock(folder / "installing.lock"):
            if not _find_python():
                _obtain(f"Python {PYTHON}, for Blender", "python", "install", "--no-bin", PYTHON)
            python = _find_python()
            if not packages.exists():
                with atomic(packages) as scratch:
                    options = "--python", python, "--target", scratch, "--require-hashes", "--compile-bytecode"
                    _obtain("Blender", "pip", "sync", *options, LOCK)
    return python, packages
