import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from helpers import noisy, photo, run
from torch.distributions import MultivariateNormal, kl_divergence

from viewbench.core.images import to_bytes
from viewbench.datasets.scenes.scene import Scene, View
from viewbench.eval import score_images
from viewbench.eval.images import pixelwise
from viewbench.eval.images.uncertainty import sparsification
from viewbench.eval.protocols import image_rules
from viewbench.geometry.cameras import Camera, intrinsics, look_at, orbit
from viewbench.models.gaussians import Gaussians, NormalBlock
from viewbench.trainers.harness import Run
from viewbench.trainers.splats import losses
from viewbench.trainers.splats.settings import Densification, SplatSettings, VariationalSettings
from viewbench.trainers.splats.trainer import SplatTrainer


@pytest.fixture(scope="module")
def scene():
    random = np.random.default_rng(0)
    points = np.column_stack([random.uniform(-0.7, 0.7, (150, 3)), random.uniform(0, 1, (150, 3))])
    true = Gaussians.from_points(points, 0)
    true = replace(true, logits=true.logits + 5, log_scales=true.log_scales - 1)
    cameras = [Camera(look_at(orbit(8 * k, 15 * (k % 3), 3)), intrinsics(60, 60, 24, 20), 48, 40) for k in range(17)]
    pictures = [np.dstack([true.render(camera, 0, 0)[0].numpy(), np.ones((40, 48))]) for camera in cameras]
    views = [View(f"v{k:02d}", cameras[k], to_bytes(picture)) for k, picture in enumerate(pictures)]
    return Scene([view for k, view in enumerate(views) if k % 8 != 4], views[4::8], points[:60])


def test_the_ssim_loss_is_inrias_ssim_and_its_gradient_is_right():
    truth, picture = (torch.from_numpy(each / np.float32(255)) for each in (photo(0), noisy(photo(0), 0.1)))
    expected = pixelwise.ssim(picture.numpy(), truth.numpy(), image_rules("inria-3dgs")[1], None)
    value = losses.ssim(picture.requires_grad_(), truth)
    assert value.item() == pytest.approx(expected, abs=1e-5)
    gradient = torch.autograd.grad(value, picture)[0]
    step = 1e-3 * gradient.sign()
    change = losses.ssim(picture + step, truth) - losses.ssim(picture - step, truth)
    assert change.item() == pytest.approx(2 * (gradient * step).sum().item(), rel=0.01)


def test_the_ause_loss_is_the_metric():
    picture, truth, spread = torch.rand(3, 30, 40, 3, generator=torch.Generator().manual_seed(0))
    expected = sparsification((picture - truth).numpy(), spread[..., 0].numpy())[0]["ause_rmse"]
    assert losses.ause(picture, truth, spread[..., 0].contiguous()).item() == pytest.approx(expected, rel=1e-4)


def test_the_kl_and_the_draws_match_torch_distributions():
    torch.manual_seed(0)
    prior, factor = (0.3 * torch.randn(2, 5, 3, 3)).tril(-1) + torch.eye(3) * 0.7
    block = NormalBlock.at_prior(torch.randn(5, 3), prior)
    assert block.kl().item() == pytest.approx(0, abs=1e-5)
    block = replace(block, mean=block.mean + 0.2, factor=factor)
    posterior = MultivariateNormal(block.mean, scale_tril=factor)
    expected = kl_divergence(posterior, MultivariateNormal(block.prior_mean, scale_tril=prior)).mean()
    assert block.kl().item() == pytest.approx(expected.item(), rel=1e-4)
    draws = block.sample(40_000, torch.Generator().manual_seed(0))[:, 2]
    torch.testing.assert_close(draws.T.cov(), posterior.covariance_matrix[2], atol=0.02, rtol=0)


@pytest.mark.parametrize("stop", [12, 28])
def test_a_run_resumed_in_either_phase_ends_where_an_unbroken_one_does(scene, tmp_path, stop):
    settings = SplatSettings(steps=30, densify=Densification(rounds=3, max_splats=100))
    saving = Run(checkpoint=tmp_path / "state.pt", checkpoint_seconds=0)

    def fit(run):
        (trainer := SplatTrainer(scene, settings, VariationalSettings(), run)).fit()
        return trainer

    def fail(step, _losses):
        if step == stop:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fit(replace(saving, log=fail))
    resumed, whole = fit(saving), fit(Run())
    assert 60 < len(whole.gaussians) <= 100
    torch.testing.assert_close(vars(resumed.result), vars(whole.result), atol=0, rtol=0)


def test_the_command_learns_a_scene_and_its_uncertainty_beats_random(scene, tmp_path):
    scene.write(tmp_path / "scene")
    command = (
        "viewbench",
        "splat",
        tmp_path / "scene",
        "--out",
        (out := tmp_path / "out"),
        "--method",
        "sgs",
        "--steps",
        400,
    )
    table = {line[:20].strip(): line.split()[-5:] for line in run(*command).stdout.splitlines()}
    saved = json.loads((out / "metrics.json").read_text())
    assert saved["metrics"]["psnr"] > max(25, float(table["nearest photo"][0]) + 5)
    assert saved["metrics"]["ause_rmse"] < 0.8 * float(table["random uncertainty"][3])
    again = score_images(out / "test/pred", out / "test/truth", uncertainty=out / "test/uncertainty")
    assert again.metrics == pytest.approx(saved["metrics"])
    assert np.load(out / "test/uncertainty/v04.npy").shape == (40, 48)
    fields = trimesh.load(out / "splats.ply").metadata["_ply_raw"]["vertex"]["data"].dtype.names
    assert (fields[:3], fields[6], len(fields), fields[-1]) == (("x", "y", "z"), "f_dc_0", 26, "rot_3")
    assert "--overwrite" in run(*command, ok=False).stderr
