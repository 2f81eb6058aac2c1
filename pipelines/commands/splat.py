"""viewbench splat"""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder, remove, write_json
from viewbench.core.progress import say
from viewbench.datasets.scenes.formats import has_poses, unposed_photos
from viewbench.datasets.scenes.posing import pose_photos
from viewbench.datasets.scenes.reading import read_scene
from viewbench.datasets.scenes.scene import Scene, write_pictures
from viewbench.datasets.scenes.transforms import write_transforms
from viewbench.geometry.flights import among
from viewbench.pipelines.commands.outputs import check_outputs
from viewbench.pipelines.commands.printing import print_table
from viewbench.trainers.splats.settings import METHODS, STARTS, SplatSettings

if TYPE_CHECKING:
    from viewbench.models.gaussians import Gaussians
    from viewbench.models.splat_models import SplatModel
    from viewbench.trainers.harness import Run

OUTPUTS = (
    "splats.ply", "posterior.safetensors", "model.json", "metrics.json", "flythrough.mp4",
    "test/pred", "test/truth", "test/depth", "test/uncertainty",
)  # fmt: skip
POSES = "poses"
SHOWN = ("psnr", "ssim", "lpips_vgg", "ause_rmse", "ause_rmse_normalised")


def _score(method: str, scene: Scene, out: Path) -> None:
    from viewbench.eval.benchmarks.splatting import score_scene
    from viewbench.eval.report.tables import number
    from viewbench.trainers.baselines import nearest_photos

    with tempfile.TemporaryDirectory() as nearest:
        write_pictures(nearest_photos(scene), Path(nearest, "pred"))
        scored = score_scene({method: out / "test", "nearest photo": Path(nearest)}, out / "test/truth")
    write_json(out / "metrics.json", (own := scored[method, None]).to_json())
    names = [name for name in SHOWN if name in own.metrics]
    rows = [
        [
            key if trivial is None else f"{trivial} uncertainty",
            *(number(n, s.metrics[n]) if n in s.metrics else "-" for n in names),
        ]
        for (key, trivial), s in scored.items()
    ]
    print_table(f"protocol {own.protocol}, n = {own.n}", [["", *names], *rows])


def _write(model: SplatModel, scene: Scene, run: Run, out: Path) -> None:
    from viewbench.trainers.splats.flythrough import FRAMES, write_flythrough
    from viewbench.trainers.splats.outputs import write_splat_outputs

    for name in OUTPUTS:
        remove(out / name)
    with run.reproducibly():
        write_splat_outputs(model, scene, out)
        path = among([view.camera for view in scene.train], model.splats.means.cpu().numpy(), FRAMES)
        write_flythrough(model, path, out / "flythrough.mp4")


def _check_fit(splats: Gaussians, scene: Scene, name: str) -> None:
    """Another tool may have moved or scaled the cameras before training."""
    views = scene.train[:: len(scene.train) // 4 + 1]
    errors = [np.abs(splats.render(v.camera, scene.background)[0].numpy().clip(0, 1) - v.picture).mean() for v in views]
    if not np.mean(errors) < np.mean([np.abs(v.picture - np.median(v.picture, (0, 1))).mean() for v in views]):
        raise ViewbenchError(
            f"{name}: shows the capture's photos no better than one colour; is it in the frame of their poses?"
        )
    if scene.test:
        say(f"{name}: its scores hold only if it was not trained on the test views")


def train_and_score(
    path: Path, out: Path, method: str, settings: SplatSettings, downscale: float, holdout: int, given: Path | None,
    seed: int, threads: int, accelerator: str, overwrite: bool,
) -> None:  # fmt: skip
    posing = path.is_dir() and not has_poses(path)
    if holdout == 1:
        raise ViewbenchError("--holdout 1 would leave no photo to train on")
    if given is not None and (method == "ensemble" or posing):
        raise ViewbenchError("--splats takes a capture with the poses that they were trained on, and no ensemble")
    check_outputs([out / name for name in (*OUTPUTS, *[POSES] * posing)], (path, given), overwrite)
    from viewbench.models.splat_files import read_ply
    from viewbench.trainers.harness import Run
    from viewbench.trainers.splats.methods import finish
    from viewbench.trainers.splats.plain import train_splats

    run, own, splats = Run(method, seed, threads, accelerator), METHODS[method], read_ply(given) if given else None
    _ = run.device  # a missing GPU is named before any work
    if posing:
        capture = pose_photos(path, unposed_photos(path))
        with atomic_folder(path := out / POSES) as folder:
            write_transforms(capture, folder)
        say(f"{path}: has the poses; give it as the scene next time")
    scene, start = read_scene(path, downscale, holdout), STARTS[own.start]
    out.mkdir(parents=True, exist_ok=True)
    say(f"{path}: {len(scene.train)} training and {len(scene.test)} test views, {len(scene.points):,} starting points")
    if splats is None:
        splats = train_splats(scene, settings, start, Run("3dgs", seed, threads, accelerator))
    else:
        _check_fit(splats, scene, str(given))
    _write(model := finish(own, splats, scene, settings, start, run), scene, run, out)
    if scene.test:
        _score(method, scene, out)
    print(
        f"Wrote {out}, with {model.count:,} splats" + ("" if scene.test else "; with no test views, nothing is scored")
    )
