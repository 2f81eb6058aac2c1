"""viewbench transparent"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import remove, write_json
from viewbench.core.progress import say
from viewbench.datasets.blender.client import start_blender
from viewbench.datasets.scenes.reading import read_scene
from viewbench.datasets.scenes.scene import Scene, write_pictures
from viewbench.models.transparent.settings import Networks
from viewbench.pipelines.commands.outputs import check_outputs
from viewbench.pipelines.commands.printing import print_table
from viewbench.pipelines.transparent.settings import Source
from viewbench.trainers.transparent.bounds import Bounds
from viewbench.trainers.transparent.settings import InnerSchedule, OuterSchedule

if TYPE_CHECKING:
    from viewbench.trainers.harness import Run

FOR_INNER_GLASS = InnerSchedule(hold=0.15, emptiness=0.01)
ONE_SIDED = 0.75  # the length of the mean direction of view
OUTPUTS = (
    "stage1", "scene.glb", "outer.glb", "inner.glb", "material.json", "relit.png", "metrics.json",
    "test/pred", "test/truth",
)  # fmt: skip


def _score(scene: Scene, out: Path) -> None:
    from viewbench.eval.images.scoring import score_image_methods
    from viewbench.trainers.baselines import nearest_photos

    write_pictures(scene.test, out / "test/truth")
    with tempfile.TemporaryDirectory() as nearest:
        write_pictures(nearest_photos(scene), Path(nearest))
        folders = {"nu-nerf": out / "test/pred", "stage 1": out / "stage1/test/pred", "nearest photo": Path(nearest)}
        scored = score_image_methods(folders, out / "test/truth", metrics="psnr,ssim")
    write_json(out / "metrics.json", (own := scored["nu-nerf"]).to_json())
    rows = [[name, f"{each.metrics['psnr']:.2f}", f"{each.metrics['ssim']:.3f}"] for name, each in scored.items()]
    print_table(f"protocol {own.protocol}, n = {own.n}", [["", "psnr", "ssim"], *rows])


def reconstruct(
    source: Source,
    out: Path,
    inner_glass: bool,
    steps: int | None,
    holdout: int,
    relit: bool,
    run: Run,
    overwrite: bool,
) -> None:
    from viewbench.trainers.transparent.outputs import relight, run_inner, run_outer

    if holdout == 1:
        raise ViewbenchError("--holdout 1 would leave no photo to train on")
    path, outer, inner = Path(source.folder or ""), OuterSchedule(), FOR_INNER_GLASS if inner_glass else InnerSchedule()
    check_outputs([out / name for name in OUTPUTS], [path], overwrite)
    if steps is not None:
        inner = inner.model_copy(update={"steps": max(1, steps * inner.steps // outer.steps)})
        outer = OuterSchedule(steps=steps)
    _ = run.device  # what the machine lacks is named before any work
    scene = read_scene(path, holdout=holdout, max_width=source.width)
    bounds = Bounds.of(path, [view.camera for view in scene.train], source.centre, source.radius)
    if relit:
        start_blender()
    centre = " ".join(f"{value:z.3g}" for value in bounds.centre)
    say(f"{path}: {len(scene.train)} training views; --centre {centre} --radius {bounds.radius:.3g}")
    if scene.background:
        say(f"{path}: its photos are cut out, and are laid over white; without surroundings, expect a poor result")
    if np.linalg.norm(np.mean([view.camera.camera_to_world[:3, 2] for view in scene.train], 0)) > ONE_SIDED:
        say(f"{path}: is photographed from one side, so the far side of the shell will be a guess")
    for name in OUTPUTS:
        remove(out / name)
    run_outer(scene, bounds, Networks(), outer, replace(run, label="stage 1"), out / "stage1")
    parts = run_inner(scene, out / "stage1", source.interface, inner, replace(run, label="stage 2"), out)
    if relit:
        relight(parts, scene, run.threads, out)
    if scene.test:
        _score(scene, out)
    print(f"Wrote {out / 'scene.glb'}" + ("" if "inner" in parts else "; nothing was found inside the glass"))
