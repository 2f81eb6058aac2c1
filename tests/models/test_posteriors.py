from dataclasses import replace

import numpy as np
import pytest
import torch
from splat_scenes import ball, solid
from torch.distributions import MultivariateNormal, kl_divergence

from viewbench.geometry.cameras import Camera, intrinsics, look_at, orbit
from viewbench.geometry.coverage import coverage
from viewbench.models import normals
from viewbench.models.linearised import Linearised, Sensitivity
from viewbench.models.normals import Normals, Prior, pack, unpack
from viewbench.models.posterior import Posterior, informative_priors
from viewbench.models.splat_models import mean_and_spread

CAMERA = Camera(look_at((0, 0, 3)), intrinsics(60, 60, 24, 20), 48, 40)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def factors(count, size, seed):
    return (0.3 * torch.randn(count, size, size, generator=seeded(seed))).tril(-1) + 0.7 * torch.eye(size)


@pytest.mark.parametrize("shaped", [False, True])
@pytest.mark.parametrize("compiled", [False, True])
def test_the_divergence_and_its_gradient_match_torch_distributions(monkeypatch, shaped, compiled):
    monkeypatch.setattr(torch.Tensor, "is_cpu", compiled, raising=False)
    centre, mean = torch.randn(2, 5, 9, generator=seeded())
    factor = factors(5, 9, 1) if shaped else 0.6 * torch.eye(9)
    prior = Prior.shaped(centre, factor @ factor.mT) if shaped else Prior.round(centre, 0.6)
    assert prior.divergence(prior.normals).item() == pytest.approx(0, abs=1e-5)
    values = mean.requires_grad_(), pack(factors(5, 9, 2)).requires_grad_()
    posterior = MultivariateNormal(mean, scale_tril=unpack(values[1], 9))
    expected = kl_divergence(posterior, MultivariateNormal(centre, scale_tril=factor)).mean()
    ours = prior.divergence(Normals(*values))
    torch.testing.assert_close(
        [ours, *torch.autograd.grad(ours, values)], [expected, *torch.autograd.grad(expected, values)]
    )


def test_draws_have_the_right_covariance_and_are_independent():
    factor = factors(1, 3, 0)
    draws = Normals(torch.ones(4000, 3), pack(factor).repeat(4000, 1)).draw(16, seeded())
    torch.testing.assert_close(draws.flatten(0, 1).T.cov(), (factor @ factor.mT)[0], atol=0.02, rtol=0)
    assert draws.mean().item() == pytest.approx(1, abs=0.03)
    for a, b in ((draws[:, :-1], draws[:, 1:]), (draws[:-1], draws[1:])):
        assert abs(np.corrcoef(a.flatten(), b.flatten())[0, 1]) < 0.02


@pytest.mark.parametrize(("size", "terms", "count"), [(1, 1, 2), (3, 1, 16), (12, 4, 8), (48, 16, 3)])
def test_the_compiled_draws_are_those_of_the_gpu_path(monkeypatch, size, terms, count):
    values = torch.randn(1030, size).requires_grad_(), pack(factors(1030, size, 0)).requires_grad_()
    weights, results = torch.randn(1030, terms), []
    for _ in range(2):
        draws = Normals(*values).draw(count, seeded(), weights)
        results.append([draws, *torch.autograd.grad(draws.sin().sum(), values)])
        monkeypatch.setattr(normals._Draw, "apply", normals.draw_in_torch)
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("camera", [CAMERA, replace(CAMERA, intrinsics=intrinsics(15, 15, 24, 20), orthographic=True)])
def test_a_narrow_posterior_renders_as_its_mean(camera):
    splats = solid(ball(300)).with_degree(3)
    splats = replace(splats, harmonics=splats.harmonics + 0.2 * torch.randn(300, 16, 3, generator=seeded()))
    posterior = Posterior.on(splats, [prior.normals for prior in informative_priors(splats, 1, 1e-6)])
    pictures = list(posterior.render(camera, 1, 18, seeded()))
    assert len(pictures) == 18
    assert (pictures[17] - splats.render(camera, 1)[0]).abs().mean() < 1e-3


def test_mean_and_spread_keep_the_digits_of_a_small_spread():
    pictures = 0.7 + 1e-4 * torch.randn(8, 5, 6, 3, generator=seeded())
    mean, spread = mean_and_spread(pictures)
    torch.testing.assert_close(mean, pictures.mean(0))
    torch.testing.assert_close(spread, pictures.double().std(0).mean(-1).float(), rtol=1e-3, atol=0)


@pytest.mark.parametrize("block", ["colour", "position"])
def test_the_linearised_variance_is_that_of_splats_that_change_together(block):
    splats, small = solid(ball(), 0.2), 0.02
    logs = torch.tensor([small if block == "colour" else 1e-6, small if block == "position" else 1e-6, 1e-6]).log()
    frame = Linearised.frame(splats, [CAMERA, replace(CAMERA, world_to_camera=look_at((0, 1, -9)))])
    posterior = Linearised(logs.repeat(len(splats), 1), torch.zeros(len(splats), 3), torch.full((1, 1), -20.0), *frame)
    grey = replace(splats, harmonics=splats.harmonics[..., :1].repeat(1, 1, 3))
    seen = Sensitivity.of(grey, CAMERA, 0)
    variance = posterior.variance(grey, CAMERA, seen.gains * 1e4) / 1e4
    if block == "colour":
        changes = [replace(grey, harmonics=grey.harmonics + small / 0.2820948).render(CAMERA, 0)[0]]
    else:
        shifts = [replace(CAMERA, intrinsics=intrinsics(60, 60, 24 + x, 20 + y)) for x, y in small * np.eye(2)]
        changes = [grey.render(camera, 0)[0] for camera in shifts]
    actual = sum((change - seen.picture).square().mean(-1) for change in changes)
    middle = slice(12, 28), slice(16, 32)
    assert variance[middle].mean().item() == pytest.approx(actual[middle].mean().item(), rel=0.35)
    assert np.corrcoef(variance[8:32, 4:].flatten(), actual[8:32, 4:].flatten())[0, 1] > 0.6


def test_coverage_counts_cameras_by_what_they_frame_and_by_their_angle():
    def count(*others):
        return coverage(CAMERA, np.full((40, 48), 3.0), list(others), 30)

    np.testing.assert_allclose(count(CAMERA, CAMERA), 2, atol=1e-5)
    assert count(replace(CAMERA, world_to_camera=look_at(orbit(30, 0, 3))))[20, 24] == pytest.approx(1 / np.e, abs=0.02)
    assert count(replace(CAMERA, width=24))[20].round().tolist() == [1] * 24 + [0] * 24
    assert not count(replace(CAMERA, world_to_camera=look_at((0, 0, 3), (0, 0, 9)))).any()
