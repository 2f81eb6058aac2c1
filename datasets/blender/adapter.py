"""Run BlenderProc 2.8 on the bpy wheel. It expects to be a script inside a Blender that it has downloaded."""

import atexit
import os
import re
import shutil
import sys
import tempfile
from functools import cache
from importlib import import_module

from viewbench.core.errors import MachineError

SYSTEM_PACKAGES = "libx11-6 libxrender1 libxfixes3 libxi6 libxxf86vm1 libxkbcommon0 libsm6 libice6 libgl1"


def _load(module: str) -> None:
    try:
        import_module(module)
    except ImportError as error:
        if library := re.search(r"lib[\w.+-]+\.so[\d.]*", str(error)):
            raise MachineError(
                f"Blender needs the system library {library[0]}. On Debian or Ubuntu: "
                f"sudo apt-get install {SYSTEM_PACKAGES}"
            ) from error
        raise


@cache
def start() -> None:
    """Do what `blenderproc.init()` does, but for a language setting that the wheel lacks."""
    # Blender reports each sample of each frame on standard output.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.environ["OUTSIDE_OF_THE_INTERNAL_BLENDER_PYTHON_ENVIRONMENT_BUT_IN_RUN_SCRIPT"] = "1"
    _load("bpy")
    _load("blenderproc.api")
    import bpy
    from blenderproc.api import renderer
    from blenderproc.python.utility import Initializer
    from blenderproc.python.utility.Utility import Utility

    Utility.temp_dir = tempfile.mkdtemp(prefix="viewbench-")
    atexit.register(shutil.rmtree, Utility.temp_dir, ignore_errors=True)
    Initializer.clean_up(clean_up_camera=True)
    bpy.context.scene.render.engine = "CYCLES"
    renderer.set_render_devices(use_only_cpu=True)
    Initializer._Initializer.set_default_parameters()


@cache
def use_gpu() -> None:
    """BlenderProc alone would fall back to the CPU without a word."""
    import bpy
    from blenderproc.api import renderer

    renderer.set_render_devices()
    if bpy.context.scene.cycles.device != "GPU":
        raise MachineError("rendering is set to the GPU, but Cycles finds none that OptiX, CUDA, HIP or Metal can use")


if __name__ == "__main__":  # the Makefile's check of the system libraries
    try:
        _load("bpy")
    except MachineError as error:
        sys.exit(f"error: {error}")
