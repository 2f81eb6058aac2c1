"""The variational phase of Stochastic Gaussian Splatting."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from viewbench.datasets.scenes.scene import Scene
from viewbench.eval.images.uncertainty import Ranking, sums_below
from viewbench.models.gaussians import Gaussians
from viewbench.models.normals import Normals
from viewbench.models.posterior import BLOCKS, Posterior, informative_priors
from viewbench.models.splat_models import SampledModel, mean_and_spread
from viewbench.trainers.harness import Run
from viewbench.trainers.splats.adam import Rate
from viewbench.trainers.splats.photometric import photometric
from viewbench.trainers.splats.settings import SplatSettings, VariationalSettings
from viewbench.trainers.splats.trainer import Objective, fit, truth_of

FRACTIONS = 100


class _Ause(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, errors: Tensor, uncertainty: Tensor) -> Tensor:
        values, area = errors.cpu().numpy(), 0.0
        widths, gradient = np.r_[0.5, np.ones(FRACTIONS - 2), 0.5] / FRACTIONS, np.zeros_like(values)
        for sign, scores in ((1, uncertainty.cpu().numpy()), (-1, values)):
            ranking = Ranking(scores, FRACTIONS)
            curve = np.sqrt(sums_below(values.take(ranking.order), ranking.kept) / ranking.kept + 1e-12)
            area += sign * widths @ curve
            # A pixel counts in each of the curve's points that keep it.
            slopes = np.cumsum(sign * widths / (2 * ranking.kept * curve)).astype(np.float32)
            own = np.empty_like(values)
            own[ranking.order] = slopes[::-1].repeat(np.diff(ranking.kept[::-1], prepend=0))
            gradient += own
        ctx.gradient = torch.from_numpy(gradient).to(errors.device)
        return errors.new_tensor(area)

    @staticmethod
    def backward(ctx: Any, by_area: Tensor) -> tuple[Tensor, None]:
        return ctx.gradient * by_area, None


def ause(picture: Tensor, truth: Tensor, uncertainty: Tensor) -> Tensor:
    """AUSE of the RMSE, as SGS trains with it. The sort is hard, so the gradient reaches the errors alone."""
    errors = (picture - truth).square() @ picture.new_full((3,), 1 / 3)
    area: Tensor = _Ause.apply(errors.flatten(), uncertainty.detach().flatten())
    return area


class Stochastic(Objective):
    def __init__(self, start: Gaussians, scene: Scene, plain: SplatSettings, settings: VariationalSettings, run: Run):
        self.start, self.plain, self.settings, self.background = start, plain, settings, scene.background
        degree = min(settings.sh_degree, start.sh_degree)
        self.priors = informative_priors(start, degree, settings.prior_deviation)
        values = {"quats": start.quats, "log_scales": start.log_scales}
        for name, prior in zip(BLOCKS, self.priors, strict=True):
            values |= {f"{name}.mean": prior.normals.mean, f"{name}.factor": prior.normals.factor}
        values = {name: value.clone(memory_format=torch.contiguous_format) for name, value in values.items()}
        super().__init__(values, scene.train, max(1, round(settings.share * plain.steps)), run)

    @property
    def posterior(self) -> Posterior:
        shapes = replace(self.start, quats=self.values["quats"], log_scales=self.values["log_scales"])
        return Posterior.on(shapes, [Normals(self.values[f"{b}.mean"], self.values[f"{b}.factor"]) for b in BLOCKS])

    def rates(self, index: int) -> dict[str, Rate]:
        shapes = {"quats": self.plain.rates.rotation, "log_scales": self.plain.rates.scale}
        return {name: shapes.get(name, self.settings.rate) for name in self.values}

    def losses(self, index: int) -> dict[str, Tensor]:
        settings, posterior, view = self.settings, self.posterior, self.views[self.view(index)]
        background = self.backdrop(index, self.background)
        draws = posterior.render(view.camera, background, settings.draws, self.run.generator("draws", index))
        (picture, spread), truth = mean_and_spread(draws), truth_of(view, background, self.run.device)
        losses = {"loss": photometric(picture, truth, self.plain.ssim_weight)}
        if settings.kl_weight:
            losses["kl"] = posterior.divergence(self.priors)
            losses["loss"] = losses["loss"] + settings.kl_weight * losses["kl"]
        if settings.ause_weight:
            losses["ause"] = ause(picture, truth, spread)
            losses["loss"] = losses["loss"] + settings.ause_weight * losses["ause"]
        return losses


def train_sgs(
    start: Gaussians, scene: Scene, plain: SplatSettings, settings: VariationalSettings, run: Run
) -> SampledModel:
    fit(objective := Stochastic(start, scene, plain, settings, run))
    return SampledModel(scene.background, objective.posterior, settings.test_draws, run.seed)
