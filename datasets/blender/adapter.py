"""Run BlenderProc 2.8 on the bpy wheel. It expects to be a script inside a Blender 4.2 that it has downloaded."""

import os
import re
import tempfile
import warnings
from functools import cache
from importlib import import_module
from typing import Any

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


def _compositor(scene: Any) -> Any:
    """Blender 5 has no `Scene.node_tree`, and a scene starts without this."""
    import bpy

    if scene.compositing_node_group is None:
        scene.compositing_node_group = bpy.data.node_groups.new("passes", "CompositorNodeTree")
    return scene.compositing_node_group


@cache
def start() -> None:
    """Do what `blenderproc.init()` does, but for a language setting that the wheel lacks."""
    os.environ["OUTSIDE_OF_THE_INTERNAL_BLENDER_PYTHON_ENVIRONMENT_BUT_IN_RUN_SCRIPT"] = "1"
    _load("bpy")
    _load("blenderproc.api")
    import bpy
    from blenderproc.api import renderer
    from blenderproc.python.utility import Initializer
    from blenderproc.python.utility.DefaultConfig import DefaultConfig
    from blenderproc.python.utility.Utility import Utility

    warnings.filterwarnings("ignore", "'.*' is expected to be removed in Blender 6")
    bpy.types.Scene.node_tree = property(_compositor)
    DefaultConfig.denoiser = None  # it would be set up in nodes that Blender 5 lacks
    Utility.temp_dir = tempfile.mkdtemp(prefix="viewbench-")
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
