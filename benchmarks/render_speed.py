"""`viewbench render` beside one new BlenderProc process for each object, at BlenderProc's default sampling.

    python benchmarks/render_speed.py OBJECTS [COUNT]     # so many, by lot, at 256 px
    python benchmarks/render_speed.py OBJECTS --memory    # one worker's memory over 1,000 objects

Both sides have every core, the same light and the same passes, and both pay for starting up.
"""

import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from viewbench.core.machine import core_count
from viewbench.core.seeds import unit_hash
from viewbench.datasets.blender import client
from viewbench.datasets.blender.objects import Quality, render_object
from viewbench.datasets.objects import find_objects
from viewbench.datasets.sixview import SixViews

AT_DEFAULTS = """
from viewbench.datasets.blender import adapter, server
adapter.start()
from viewbench.datasets.blender import worker
from blenderproc.python.utility.DefaultConfig import DefaultConfig

def set_up(ours=worker._set_up_passes):
    ours()
    worker.bpy.context.scene.cycles.use_denoising = worker.bpy.context.view_layer.cycles.use_denoising = True
    worker.renderer.set_noise_threshold(DefaultConfig.sampling_noise_threshold)

worker._set_up_passes, worker._trace_only_near = set_up, lambda *_: None  # BlenderProc traces the whole picture
server.serve()
"""


def at_defaults(path, out):
    client.SERVER = AT_DEFAULTS
    render_object(path, out, Quality(samples=1024), "orthographic", np.eye(3), core_count())


def memory(files, scratch):
    for index, file in enumerate(itertools.islice(itertools.cycle(files), 1000), 1):
        render_object(file, scratch / "views", Quality(resolution=32, samples=2), "orthographic", np.eye(3))
        if index % 100 == 0:
            print(f"after {index}: {psutil.Process().children()[0].memory_info().rss / 1e6:.0f} MB", file=sys.stderr)


def timed(*commands):
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def compare(files, scratch):
    (scratch / "in").mkdir()
    names = [Path(shutil.copy(file, scratch / f"in/{index}{file.suffix}")) for index, file in enumerate(files)]
    ours = timed(["viewbench", "render", scratch / "in", "--out", scratch / "ours"])
    theirs = timed(*([sys.executable, __file__, name, "--one", scratch / "theirs" / name.stem] for name in names))
    views = [[SixViews.read(scratch / side / name.stem).over_white() for name in names] for side in ("ours", "theirs")]
    psnr = -10 * np.log10(np.square(np.subtract(*views)).mean((3, 4, 5)).clip(1e-10)).mean(2)
    print(
        f"objects/hour: {3600 * len(files) / ours:.0f} beside {3600 * len(files) / theirs:.0f}, {theirs / ours:.1f} x"
    )
    for domain, values in zip(("normals", "colour"), psnr.T, strict=True):
        print(f"{domain}: {values.mean():.1f} dB from its pictures; the worst object has {values.min():.1f}")


if __name__ == "__main__":
    source, option = Path(sys.argv[1]), (sys.argv[2:] or ["12"])[0]
    found = find_objects(source)
    files = [found[item][0] for item in sorted(found, key=lambda item: unit_hash("speed", item))]
    with tempfile.TemporaryDirectory() as folder:
        if option == "--one":
            at_defaults(source, Path(sys.argv[3]))
        elif option == "--memory":
            memory(files, Path(folder))
        else:
            compare(files[: int(option)], Path(folder))
