"""Fuse true views, and score the meshes beside the visual hull: python benchmarks/fusion.py RENDERS [STEPS]

RENDERS is an output of `viewbench render`.
"""

import sys
import tempfile
import time
from pathlib import Path

from viewbench.datasets.sixview import SixViews, list_view_folders
from viewbench.eval import score_mesh_methods
from viewbench.geometry.hull import visual_hull
from viewbench.geometry.meshes import write_mesh
from viewbench.trainers.fusion.neus import fuse
from viewbench.trainers.fusion.settings import NeusSettings
from viewbench.trainers.harness import Run

folders, seconds = list_view_folders(Path(sys.argv[1])), 0.0
settings = NeusSettings(steps=int(sys.argv[2])) if sys.argv[2:] else NeusSettings()
with tempfile.TemporaryDirectory() as scratch:
    for item, folder in folders.items():
        views, start = SixViews.read(folder), time.perf_counter()
        write_mesh(
            Path(scratch, "neus", f"{item}.glb"), fuse(views, settings, Run(item, threads=2, show_progress=False))
        )
        seconds += time.perf_counter() - start
        write_mesh(Path(scratch, "hull", f"{item}.glb"), visual_hull(views.masks, views.cameras))
    truths = {item: folder / "mesh.glb" for item, folder in folders.items()}
    for method, scores in score_mesh_methods({name: Path(scratch, name) for name in ("neus", "hull")}, truths).items():
        print(method, {name: round(value, 4) for name, value in scores.metrics.items()})
print(f"{len(folders)} objects; NeuS took {seconds / len(folders):.1f} s for each")
