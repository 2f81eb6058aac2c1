"""The cascade beside NeuS fusion, each at several step counts: seconds and Chamfer, from the same views.

    python benchmarks/mesher_speed.py RENDERS [cpu|cuda] [THREADS]

RENDERS is a folder that `viewbench render` wrote. Both give a mesh with vertex colours; "textured" adds the UV texture.
"""

import sys
import time
from pathlib import Path

import numpy as np

from viewbench.datasets.sixview import SixViews, list_view_folders
from viewbench.eval.meshes import surfaces
from viewbench.eval.protocols import mesh_rules
from viewbench.geometry.mesh_files import read_mesh
from viewbench.trainers.fusion.cascade.cascade import Cascade
from viewbench.trainers.fusion.mesher import Mesher

base = Mesher(accelerator=(sys.argv[2:] or ["cpu"])[0], threads=int((sys.argv[3:] or [2])[0]))
neus = Mesher("neus", accelerator=base.accelerator, threads=base.threads)


def coarse(views, steps):
    with (run := base.run("cascade")).reproducibly():
        (cascade := Cascade(views, base.with_steps(steps).cascade, run)).fit()
        return cascade.coloured()


METHODS = {
    "cascade, 30 steps": lambda views: coarse(views, 30),
    "cascade": lambda views: coarse(views, None),
    "cascade, textured": base,
    "neus, 150 steps": neus.with_steps(150),
    "neus": neus,
}
found, rules, folders = {name: [] for name in METHODS}, mesh_rules("viewbench")[1], list_view_folders(Path(sys.argv[1]))
for each in (base, neus):
    each.with_steps(50)(SixViews.read(next(iter(folders.values()))))  # loads the kernels
for folder in folders.values():
    views, truth = SixViews.read(folder), surfaces.sample(read_mesh(folder / "mesh.glb"), rules.samples, "truth")
    for name, method in METHODS.items():
        start = time.perf_counter()
        mesh, seconds = method(views), time.perf_counter() - start
        found[name].append(
            (seconds, surfaces.compare(surfaces.sample(mesh, rules.samples, "prediction"), truth, rules)["chamfer"])
        )
for name, rows in found.items():
    print("{:20} {:6.2f} s, Chamfer {:.4f}".format(name, *np.mean(rows, 0)))
