"""Call a long-lived Blender, which runs in a process of its own."""

import atexit
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import IO, Any

from viewbench.core.errors import MachineError, ViewbenchError
from viewbench.core.images import Array
from viewbench.datasets.blender.environment import blender_environment
from viewbench.datasets.blender.shots import Shots
from viewbench.geometry.cameras import Camera

# It imports viewbench alone from where that lies, as the packages beside it are built for another Python.
PREAMBLE = """
import importlib.machinery, importlib.util, site, sys
site.addsitedir({packages!r})
spec = importlib.machinery.PathFinder.find_spec("viewbench", [{source!r}])
sys.modules["viewbench"] = importlib.util.module_from_spec(spec)
"""
SERVER = "from viewbench.datasets.blender.server import serve; serve()"


def blender_python(script: str) -> list[str]:
    """The command that runs a script which can import bpy, BlenderProc and viewbench's worker."""
    python, packages = blender_environment()
    preamble = PREAMBLE.format(packages=str(packages), source=str(Path(__file__).parents[3]))
    return [python, "-I", "-S", "-c", preamble + script]


@cache
def _blender() -> tuple[subprocess.Popen[bytes], IO[bytes]]:
    """The process, and its replies."""
    command = blender_python(SERVER)
    atexit.register(shutil.rmtree, scratch := tempfile.mkdtemp(prefix="viewbench-"), ignore_errors=True)
    replies, theirs = os.pipe()
    process = subprocess.Popen(
        [*command, str(theirs)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,  # Blender reports each sample of each frame
        pass_fds=[theirs],
        env=os.environ | {"TMPDIR": scratch},
    )
    os.close(theirs)
    return process, os.fdopen(replies, "rb")


def _call(name: str, *arguments: object) -> Any:
    process, replies = _blender()
    assert process.stdin is not None
    try:
        pickle.dump((str(Path.cwd()), name, arguments), process.stdin)
        process.stdin.flush()
        reply = pickle.load(replies)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        _blender.cache_clear()
        if -process.wait() in (signal.SIGTERM, signal.SIGUSR2):  # a scheduler's
            raise MachineError("Blender was told to stop") from None
        cause = f"crashed Blender, or ran out of memory (exit code {process.wait()})"
        raise (ViewbenchError(f"{arguments[0]}: {cause}") if arguments else MachineError(f"starting {cause}")) from None
    except BaseException:  # its reply would be taken for the next call's
        process.kill()
        _blender.cache_clear()
        raise
    if isinstance(reply, Exception):
        raise reply
    return reply


def start_blender() -> None:
    _call("start")


def shoot(
    path: Path,
    cameras: list[Camera],
    samples: int,
    threads: int,
    rotation: Array | None = None,
    normalise: bool = True,
    gpu: bool = False,
) -> Shots:
    """Render a file under even white light, so that a point has one colour from every side."""
    _call("use_gpu" if gpu else "start")
    shots: Shots = _call("shoot", path, cameras, samples, threads, rotation, normalise)
    return shots


if __name__ == "__main__":  # the Makefile's installation, and its check of the system libraries
    try:
        start_blender()
    except MachineError as error:
        sys.exit(f"error: {error}")
