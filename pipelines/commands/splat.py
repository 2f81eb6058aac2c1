"""viewbench splat"""

import tempfile
from pathlib import Path

from viewbench.core.files import refuse_to_overwrite, remove, write_json
from viewbench.core.progress import say
from viewbench.datasets.scenes.scene import read_scene, write_pictures
from viewbench.eval.benchmarks.splatting import score_scene
from viewbench.eval.report.tables import number
from viewbench.pipelines.commands.printing import print_table
from viewbench.trainers.baselines import nearest_photos
from viewbench.trainers.splats.settings import SplatSettings, VariationalSettings

OUTPUTS = ("splats.ply", "metrics.json", "test/pred", "test/truth", "test/uncertainty")
SHOWN = ("psnr", "ssim", "lpips_vgg", "ause_rmse", "ause_mae")


def train_and_score(
    path: Path, out: Path, method: str, steps: int, downscale: float, seed: int, threads: int, accelerator: str,
    overwrite: bool,
) -> None:  # fmt: skip
    for name in OUTPUTS:
        refuse_to_overwrite(out / name, overwrite)
    scene = read_scene(path, downscale)
    out.mkdir(parents=True, exist_ok=True)
    from viewbench.trainers.harness import Run
    from viewbench.trainers.splats.outputs import write_splat_outputs
    from viewbench.trainers.splats.trainer import SplatTrainer

    say(f"{path}: {len(scene.train)} training and {len(scene.test)} test views, {len(scene.points):,} starting points")
    variational = VariationalSettings() if method == "sgs" else None
    trainer = SplatTrainer(scene, SplatSettings(steps=steps), variational, Run(method, seed, threads, accelerator))
    trainer.fit()
    for name in OUTPUTS:
        remove(out / name)
    write_splat_outputs(trainer, scene, out)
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
    print(f"Wrote {out}, with {len(trainer.gaussians):,} splats")
