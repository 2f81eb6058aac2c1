import pytest
import torch

from viewbench.models.codec import PixelCodec
from viewbench.models.diffusion import Diffusion
from viewbench.models.fields.hashgrid import HashGrid, look_up_with_torch
from viewbench.models.settings import DiffusionSettings, SamplingSettings


def gaussian_denoiser(diffusion, means, deviation):
    """The exact prediction for data that is normal, about one mean with the condition and another without."""

    def denoise(noisy, timestep, conditioned):
        signal, mean = diffusion.scheduler.alphas_cumprod[timestep], means[conditioned]
        offset, variance = noisy - signal.sqrt() * mean, signal * deviation**2 + 1 - signal
        clean, noise = mean + signal.sqrt() * deviation**2 / variance * offset, (1 - signal).sqrt() / variance * offset
        velocity = signal.sqrt() * noise - (1 - signal).sqrt() * clean
        return {"sample": clean, "epsilon": noise, "v_prediction": velocity}[diffusion.settings.prediction]

    return denoise


@pytest.mark.parametrize("prediction", ["sample", "epsilon", "v_prediction"])
@pytest.mark.parametrize(("eta", "guidance"), [(0, 1), (1, 1), (0, 3)])
def test_ddim_draws_from_the_guided_distribution(prediction, eta, guidance):
    diffusion = Diffusion(DiffusionSettings(prediction=prediction, snr_scale=0.5))
    generator, sampling = torch.Generator().manual_seed(0), SamplingSettings(steps=250, eta=eta, guidance=guidance)
    denoise = gaussian_denoiser(diffusion, {True: 0.7, False: 0.5}, 0.4)
    drawn = diffusion.sample(denoise, torch.randn(20_000, generator=generator), sampling, generator)
    assert (drawn.mean().item(), drawn.std().item()) == pytest.approx((0.5 + 0.2 * guidance, 0.4), abs=0.015)


def test_min_snr_makes_the_three_targets_one_loss():
    clean, guess, noise = torch.randn(3, 5, 8, generator=torch.Generator().manual_seed(0))
    timesteps, losses = torch.tensor([10, 200, 500, 700, 900]), []
    for prediction in ("sample", "epsilon", "v_prediction"):
        diffusion = Diffusion(DiffusionSettings(prediction=prediction, snr_scale=1, min_snr=5))
        signal = diffusion.scheduler.alphas_cumprod[timesteps, None]
        implied = (diffusion.add_noise(clean, noise, timesteps) - signal.sqrt() * guess) / (1 - signal).sqrt()
        output = {
            "sample": guess,
            "epsilon": implied,
            "v_prediction": signal.sqrt() * implied - (1 - signal).sqrt() * guess,
        }
        losses.append(diffusion.loss(output[prediction], clean, noise, timesteps).item())
    assert losses == pytest.approx([losses[0]] * 3, rel=1e-3)


def test_the_pixel_codec_is_lossless_inside_a_white_margin():
    pictures, codec = torch.ones(2, 6, 32, 32, 3), PixelCodec(margin=4, fold=3)
    pictures[..., 4:-4, 4:-4, :] = torch.rand(2, 6, 24, 24, 3)
    torch.testing.assert_close(codec.decode(codec.encode(pictures)), pictures)


def test_the_hash_grids_kernels_match_torch():
    torch.manual_seed(0)
    grid, points, pull = HashGrid(4, 4, 40, 9), torch.rand(300, 3), torch.randn(300, 8)
    torch.nn.init.normal_(grid.table)
    ours, theirs = grid(points), look_up_with_torch(points, grid.table, grid.sizes).flatten(1)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(each, grid.table, pull)[0] for each in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
