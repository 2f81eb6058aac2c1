"""How soon stage 1 reaches a Chamfer distance: with grids and skipping, and with the paper's 8 x 256 MLPs.

python benchmarks/transparent_speed.py outputs/transparent/scenes/solid [RATIO]

The grids run ever longer schedules, until one ends at a quarter of the start's distance. The MLPs then get a whole
schedule that takes RATIO (5) times as long. Times are of one thread, without meshing and scoring.
"""

import sys
import time
from pathlib import Path

import torch

from viewbench.datasets.scenes.reading import read_scene
from viewbench.eval.meshes import surfaces
from viewbench.eval.protocols import DEFAULT, mesh_rules
from viewbench.geometry.mesh_files import read_mesh
from viewbench.models.transparent.settings import Networks
from viewbench.trainers.harness import Run
from viewbench.trainers.transparent.bounds import Bounds
from viewbench.trainers.transparent.handover import outer_mesh
from viewbench.trainers.transparent.outer import train_outer
from viewbench.trainers.transparent.pixels import Pixels
from viewbench.trainers.transparent.settings import OuterSchedule

# The paper's networks, but with the few samples and the one shading a ray that make our steps cheap.
MLPS = Networks(encoding="mlp", width=256, skip=False, coarse_samples=16)


def main(folder, ratio):
    scene, truth = read_scene(folder / "capture"), read_mesh(folder / "truth/outer.glb")
    bounds = Bounds.of(folder, [view.camera for view in scene.train])
    pixels, run = Pixels(scene.train, bounds, torch.device("cpu")), Run(show_progress=False)

    def trial(networks, **schedule):
        start = time.process_time()
        model = train_outer(pixels, networks, OuterSchedule(**schedule), run)
        seconds, mesh = time.process_time() - start, outer_mesh(model.solid.distances(64).numpy())
        if mesh is None:
            return seconds, float("inf")
        mesh.apply_scale(bounds.radius).apply_translation(bounds.centre)
        clouds = surfaces.sample(mesh, 30_000, "prediction"), surfaces.sample(truth, 30_000, "truth")
        return seconds, surfaces.compare(*clouds, mesh_rules(DEFAULT)[1])["chamfer"] / truth.scale

    trial(Networks(), steps=2)  # loads the kernels
    goal = trial(Networks(), steps=0)[1] / 4
    for steps in (200, 400, 800, 1600):
        seconds, chamfer = trial(Networks(), steps=steps)
        print(f"grids: {steps} steps, {seconds:.0f} s, Chamfer {chamfer:.4f}; the goal is {goal:.4f}", flush=True)
        if chamfer <= goal:
            break
    slow = {"rays": 256, "learning_rate": 0.001}  # and otherwise the grids' schedule
    _, few, more = (trial(MLPS, steps=count, **slow)[0] for count in (1, 2, 22))
    steps = round(ratio * seconds * 20 / (more - few))
    print("MLPs: {} steps, {:.0f} s, Chamfer {:.4f}".format(steps, *trial(MLPS, steps=steps, **slow)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 5)
