"""The parts of a training step."""

import numpy as np
import pytest
import torch
from helpers import noisy, photo
from splat_scenes import ball, solid

from viewbench.eval.images import pixelwise
from viewbench.eval.images.uncertainty import sparsification
from viewbench.eval.protocols import image_rules
from viewbench.trainers.harness import Run
from viewbench.trainers.splats.adam import Adam
from viewbench.trainers.splats.densify import densify
from viewbench.trainers.splats.photometric import photometric, photometric_in_torch
from viewbench.trainers.splats.settings import Densification
from viewbench.trainers.splats.stochastic import ause


@pytest.mark.parametrize(("height", "width"), [(40, 48), (13, 17), (1, 3), (7, 1)])
def test_the_compiled_loss_is_the_gpu_paths_for_any_thread_count(height, width):
    picture, truth = torch.rand(2, height, width, 3, generator=torch.Generator().manual_seed(0))
    results = []
    for loss, threads in ((photometric_in_torch, 1), (photometric, 1), (photometric, 2)):
        with Run(threads=threads).reproducibly():
            value = 3 * loss(picture.requires_grad_(), truth, 0.4)
            results.append([value, *torch.autograd.grad(value, picture)])
    torch.testing.assert_close(results[0], results[1], atol=1e-6, rtol=1e-4)
    assert all(map(torch.equal, *results[1:], strict=True))


def test_the_loss_has_inrias_ssim():
    truth, picture = (each / np.float32(255) for each in (photo(0), noisy(photo(0), 0.1)))
    expected = 0.8 * np.abs(picture - truth).mean() + 0.2 * (
        1 - pixelwise.ssim(picture, truth, image_rules("inria-3dgs")[1], None)
    )
    assert photometric(torch.from_numpy(picture), torch.from_numpy(truth), 0.2).item() == pytest.approx(
        expected, abs=1e-6
    )


def test_the_ause_loss_is_the_metric_and_its_gradient_reaches_the_errors_alone():
    picture, truth, spread = torch.rand(3, 30, 40, 3, generator=torch.Generator().manual_seed(0))
    spread = spread[..., 0].contiguous().requires_grad_()
    value = ause(picture.requires_grad_(), truth, spread)
    metric = sparsification((picture - truth).detach().numpy(), spread.detach().numpy())[0]["ause_rmse"]
    assert value.item() == pytest.approx(metric, rel=1e-4)
    errors = (picture - truth).square().mean(-1).flatten()
    curves = [
        torch.stack([errors[by.flatten().argsort()[: 1200 - 12 * k]].mean().sqrt() for k in range(100)])
        for by in (spread, errors)
    ]
    expected = torch.autograd.grad(torch.trapezoid(curves[0] - curves[1], dx=0.01), picture)[0]
    value.backward()
    torch.testing.assert_close(picture.grad, expected, atol=1e-7, rtol=1e-3)
    assert spread.grad is None


@pytest.mark.parametrize("compiled", [True, False])
def test_adam_is_torchs_with_a_rate_for_each_column(monkeypatch, compiled):
    monkeypatch.setattr(torch.Tensor, "is_cpu", compiled, raising=False)
    ours, rates, adam = torch.randn(300, 2).requires_grad_(), torch.tensor([0.1, 0.003]), Adam()
    columns = [column.detach().clone().requires_grad_() for column in ours.T]
    reference = torch.optim.Adam(
        [{"params": c, "lr": r} for c, r in zip(columns, rates.tolist(), strict=True)], eps=1e-15
    )
    for _ in range(5):
        ours.grad = torch.randn(300, 2) * (torch.rand(300, 1) > 0.3) * 1e-6
        columns[0].grad, columns[1].grad = ours.grad.T.clone()
        adam.step({"table": ours}, {"table": rates})
        reference.step()
    torch.testing.assert_close(ours, torch.stack(columns, 1))


def test_densifying_clones_splits_prunes_and_keeps_to_the_cap():
    splats, adam = solid(ball(6)), Adam()
    splats.log_scales[:] = torch.tensor([0.001, 0.05, 0.001, 0.001, 9, 0.001]).log()[:, None]
    splats.logits[2] = -9
    adam.moments["logits"] = torch.arange(1.0, 7).view(1, 6, 1).repeat(2, 1, 1)
    pull = torch.tensor([[5.0, 4, 9, 0, 9, 1], [1] * 6])
    new = densify(splats, adam, pull, Densification(max_splats=6), 1, 2, torch.Generator())
    torch.testing.assert_close(new.harmonics, splats.harmonics[[0, 0, 1, 1, 3, 5]])
    assert (new.means == splats.means[[0, 0, 1, 1, 3, 5]]).all(1).tolist() == [True, True, False, False, True, True]
    torch.testing.assert_close(new.log_scales[2].exp(), torch.full((3,), 0.05 / 1.6))
    assert adam.moments["logits"][0].flatten().tolist() == [1, 0, 0, 0, 4, 6]
