"""The diffusion core that every diffusion method shares: schedule, loss, guidance, sampling and inversion."""

from collections.abc import Callable
from typing import Literal

import torch
from diffusers import DDIMScheduler
from torch import Tensor

from viewbench.models.settings import DiffusionSettings, SamplingSettings

TIMESTEPS = 1000

Denoiser = Callable[[Tensor, Tensor, bool], Tensor]
"""(noisy latents, timestep, whether to use the condition) -> the network's prediction"""
PairedDenoiser = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""(noisy latents, timestep) -> the predictions without and with the condition, from one pass"""


def _betas(schedule: Literal["cosine", "stable_diffusion"], snr_scale: float) -> list[float]:
    if schedule == "cosine":
        base = DDIMScheduler(TIMESTEPS, beta_schedule="squaredcos_cap_v2")
    else:
        base = DDIMScheduler(TIMESTEPS, beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear")
    signal = base.alphas_cumprod.double()
    signal = snr_scale * signal / (snr_scale * signal + 1 - signal)
    betas: list[float] = (1 - signal / torch.cat([signal.new_ones(1), signal[:-1]])).tolist()
    return betas


class Diffusion:
    """Latents have any shape; timesteps run along their first axis."""

    def __init__(self, settings: DiffusionSettings, clip: bool = False) -> None:
        """With `clip`, sampling keeps each estimate of the clean pixels in [-1, 1]."""
        self.settings, self.clip = settings, clip
        self.scheduler = DDIMScheduler(
            TIMESTEPS,
            trained_betas=_betas(settings.schedule, settings.snr_scale),
            prediction_type=settings.prediction,
            # Trailing starts from pure noise, however few the steps. Leading is how Stable Diffusion samples.
            timestep_spacing=settings.spacing,
            steps_offset=int(settings.spacing == "leading"),
            set_alpha_to_one=settings.spacing == "trailing",
            clip_sample=clip,
        )

    def add_noise(self, clean: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        noisy: Tensor = self.scheduler.add_noise(clean, noise, timesteps)
        return noisy

    def network_input(self, noisy: Tensor, timesteps: Tensor) -> Tensor:
        """With `scale_input`, the best linear guess of the clean latents: pure noise then distracts no layer."""
        if not self.settings.scale_input:
            return noisy
        signal: Tensor = self.scheduler.alphas_cumprod.to(noisy.device)[timesteps]
        return noisy * signal.sqrt().view(-1, *[1] * (noisy.ndim - 1))

    def loss(self, prediction: Tensor, clean: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        signal = self.scheduler.alphas_cumprod.to(clean.device)[timesteps]
        snr = signal / (1 - signal)
        # `gain` turns a squared error of the clean latents into one of the target.
        match self.settings.prediction:
            case "sample":
                target, gain = clean, torch.ones_like(snr)
            case "epsilon":
                target, gain = noise, snr
            case "v_prediction":
                target, gain = self.scheduler.get_velocity(clean, noise, timesteps), snr + 1
        errors = (prediction.float() - target).square().flatten(1).mean(1)
        if self.settings.min_snr is not None:
            errors = errors * snr.clamp(max=self.settings.min_snr) / gain
        return errors.mean()

    def timesteps(self, sampling: SamplingSettings, share: float = 1.0) -> Tensor:
        """The last `share` of the sampling steps, and at least one, from the noisiest down."""
        self.scheduler.set_timesteps(sampling.steps)
        steps: Tensor = self.scheduler.timesteps.clamp(max=TIMESTEPS - 1)
        return steps[-max(1, round(share * sampling.steps)) :]

    @torch.no_grad()
    def invert(self, denoise: Denoiser, clean: Tensor, sampling: SamplingSettings, share: float) -> Tensor:
        """DDIM inversion: the noisy latents from which `sample`, for that share and unguided, leads back to `clean`."""
        latents, before = clean, float(self.scheduler.final_alpha_cumprod)
        for timestep in self.timesteps(sampling, share).flip(0):
            signal = float(self.scheduler.alphas_cumprod[timestep])
            prediction = denoise(latents, timestep, True)
            noise = {
                "epsilon": prediction,
                "sample": (latents - signal**0.5 * prediction) / (1 - signal) ** 0.5,
                "v_prediction": signal**0.5 * prediction + (1 - signal) ** 0.5 * latents,
            }[self.settings.prediction]
            estimate = (latents - (1 - before) ** 0.5 * noise) / before**0.5
            latents, before = signal**0.5 * estimate + (1 - signal) ** 0.5 * noise, signal
        return latents

    @torch.no_grad()
    def sample(
        self,
        denoise: Denoiser,
        latents: Tensor,
        sampling: SamplingSettings,
        generator: torch.Generator | list[torch.Generator],
        share: float = 1.0,
        paired: PairedDenoiser | None = None,
    ) -> Tensor:
        """DDIM with classifier-free guidance, from pure noise, or from latents with `share` of the steps to go."""
        for timestep in self.timesteps(sampling, share):
            if sampling.guidance == 1:
                prediction = denoise(latents, timestep, True)
            elif paired is not None:
                prediction = torch.lerp(*paired(latents, timestep), sampling.guidance)
            else:
                prediction = denoise(latents, timestep, True)
                prediction = torch.lerp(denoise(latents, timestep, False), prediction, sampling.guidance)
            step = self.scheduler.step(
                prediction, timestep, latents, eta=sampling.eta, use_clipped_model_output=self.clip, generator=generator
            )
            latents = step.prev_sample
        return latents
