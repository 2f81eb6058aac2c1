"""Time viewbench's scoring beside its peers, at equal values. `make parity` installs PyTorch3D for the first part."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from viewbench.core.images import Array, read_rgba, write_image
from viewbench.datasets.generated import generate_object
from viewbench.eval import score_image_methods
from viewbench.eval.images.uncertainty import sparsification
from viewbench.eval.meshes import surfaces
from viewbench.eval.protocols import mesh_rules

ROOT = Path(__file__).parents[1]
RANDOM = np.random.default_rng(0)


def timed(function: Callable[[], Any], repeats: int) -> tuple[Any, float]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = function()
        seconds.append(time.perf_counter() - start)
    return value, float(np.median(seconds))


def compare(title: str, ours: tuple[Any, float], theirs: tuple[Any, float]) -> None:
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-4)
    print(f"{title}: {ours[1]:.4g} s against {theirs[1]:.4g} s, {theirs[1] / ours[1]:.2f} times as fast", flush=True)


def chamfer(folder: Path) -> None:
    truth, rules = generate_object(5, 0), mesh_rules("pytorch3d")[1]
    for title, mesh in (("a near shape", truth.copy().apply_scale(1.03)), ("another object", generate_object(5, 1))):
        points = [RANDOM.permutation(surfaces.sample(each, 100_000, title).points) for each in (mesh, truth)]
        for index, each in enumerate(points):
            np.save(folder / f"{index}.npy", each)
        peer = ROOT / ".tools/pytorch3d/bin/python", ROOT / "tests/parity/pytorch3d_chamfer.py"
        value, seconds = map(float, subprocess.check_output([*peer, folder / "0.npy", folder / "1.npy"]).split())
        ours = timed(lambda p=points: surfaces.compare(*map(surfaces.Cloud, p), rules)["chamfer"], 3)
        compare(f"Chamfer, 100,000 points, {title}, beside PyTorch3D", ours, (value, seconds))


def looped_ause(residuals: Array, uncertainty: Array) -> list[float]:
    """Sorts once for each ranking, and takes the mean of what is left at each fraction."""
    found, by_uncertainty = [], uncertainty.ravel().argsort()
    for errors, power in ((np.square(residuals).mean(-1).ravel(), 0.5), (np.abs(residuals).mean(-1).ravel(), 1)):
        by_error, gaps = errors.argsort(), []
        for fraction in range(100):
            kept = len(errors) - round(fraction * len(errors) / 100)
            gaps.append(errors[by_uncertainty[:kept]].mean() ** power - errors[by_error[:kept]].mean() ** power)
        found.append(np.trapezoid(gaps, dx=0.01))
    return found


def ause(_folder: Path) -> None:
    for height, width in ((378, 504), (1080, 1920)):
        spread = RANDOM.gamma(2, 0.02, (height, width)).astype(np.float32)
        residuals = RANDOM.normal(0, spread[..., None], (height, width, 3)).astype(np.float32)
        value, seconds = timed(lambda r=residuals, s=spread: sparsification(r, s)[0], 9)
        loop = timed(lambda r=residuals, s=spread: looped_ause(r, s), 3)
        compare(f"AUSE, {width} x {height}, beside a loop", ([value["ause_rmse"], value["ause_mae"]], seconds), loop)


def write_sets(folder: Path, names: list[str], count: int, size: int) -> None:
    for index in range(count):
        truth = 0.5 + 1.5 * gaussian_filter(RANDOM.normal(size=(size, size, 3)), (2, 2, 0))
        for level, name in enumerate(("truth", *names)):
            write_image(folder / name / f"{index:05d}.png", truth + RANDOM.normal(0, 0.02 * level, truth.shape))


def five_methods(folder: Path) -> None:
    """Both sides have their networks loaded before the clock starts."""
    import lpips
    import torch
    from torchmetrics.functional.image import peak_signal_noise_ratio, structural_similarity_index_measure

    from viewbench.eval.images.perceptual import network

    with warnings.catch_warnings(action="ignore"):
        os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # for the package's own file of heads
        plain = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    plain.load_state_dict(network("vgg").state_dict())
    names = list("abcde")

    @torch.inference_mode()
    def plain_run(place: Path, name: str) -> Array:
        values = []
        for file in sorted((place / "truth").iterdir()):
            pair = [
                torch.from_numpy(read_rgba(p)[..., :3]).permute(2, 0, 1)[None] / 255
                for p in (place / name / file.name, file)
            ]
            windows = structural_similarity_index_measure(*pair, data_range=1.0, return_full_image=True)[1]
            values.append(
                [
                    peak_signal_noise_ratio(*pair, 1.0),
                    windows[..., 5:-5, 5:-5].mean(),
                    plain(*pair, normalize=True).mean(),
                ]
            )
        return np.mean(values, 0)

    for count, size in ((48, 64), (12, 256)):
        write_sets(place := folder / str(size), names, count, size)
        scores, seconds = timed(lambda p=place: score_image_methods({name: p / name for name in names}, p / "truth"), 3)
        theirs = timed(lambda p=place: [plain_run(p, name) for name in names], 3)
        ours = [list(each.metrics.values()) for each in scores.values()], seconds
        compare(f"Five methods, {count} pictures of {size} px, beside torchmetrics and lpips", ours, theirs)


def memory(folder: Path) -> None:
    script = "import resource, viewbench.eval as e; e.score_images('a', 'truth'); print(resource.getrusage(0)[2])"
    for count in (1000, 10_000):
        write_sets(place := folder / f"memory{count}", ["a"], count, 16)
        peak = int(subprocess.check_output([sys.executable, "-c", script], cwd=place))
        print(f"Peak memory, {count:,} pictures of 16 px: {peak / 1024:.0f} MiB", flush=True)


def start_up(folder: Path) -> None:
    generate_object(5, 0).export(file := folder / "object.glb")
    for arguments in (["--help"], ["score", "mesh", file, file]):
        command = [Path(sys.executable).with_name("viewbench"), *arguments]
        seconds = timed(lambda c=command: subprocess.check_output(c), 3)[1]
        print("viewbench", *arguments[:2], f"takes {seconds:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (chamfer, ause, five_methods, memory, start_up)}
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or parts:
            parts[chosen](Path(scratch))
