"""sgs+: fit the posterior's widths to the training errors, which are detached, by their likelihood."""

import torch
from torch import Tensor

from viewbench.datasets.scenes.scene import Scene
from viewbench.models.gaussians import Gaussians
from viewbench.models.linearised import Linearised, Sensitivity
from viewbench.models.splat_models import LinearisedModel
from viewbench.trainers.harness import Run
from viewbench.trainers.splats.adam import Rate
from viewbench.trainers.splats.settings import LikelihoodSettings, SplatSettings
from viewbench.trainers.splats.trainer import Objective, fit, truth_of

DIMENSIONS = (3.0, 3.0, 1.0)  # of a splat's colour, position and opacity
NONE = 1e-6  # the deviation of a block that is switched off


class Likelihood(Objective):
    def __init__(self, splats: Gaussians, scene: Scene, plain: SplatSettings, settings: LikelihoodSettings, run: Run):
        self.splats, self.settings, self.background = splats, settings, scene.background
        self.cameras, prior = [view.camera for view in scene.train], settings.prior
        self.frame = Linearised.frame(splats, self.cameras)
        deviations = splats.means.new_tensor([prior.colour, prior.position, prior.opacity])
        self.log_prior, self.random = deviations.clamp(min=NONE).log(), (deviations > 0).cpu()
        # One pixel's share of the evidence lower bound.
        self.kl_weight = settings.kl_weight * len(splats) / sum(c.width * c.height for c in self.cameras)
        values = {
            "log_deviations": self.log_prior.repeat(len(splats), 1),
            "by_place": torch.zeros_like(splats.means),
            "log_behind": self.log_prior[None, :1].clone(),
        }
        super().__init__(values, scene.train, max(1, round(settings.share * plain.steps)), run)

    @property
    def posterior(self) -> Linearised:
        return Linearised(
            self.values["log_deviations"], self.values["by_place"], self.values["log_behind"], *self.frame
        )

    def rates(self, index: int) -> dict[str, Rate]:
        rate = self.settings.rate * (1 - index / self.steps)
        return {"log_deviations": rate * self.random, "by_place": rate * self.settings.by_place, "log_behind": rate}

    def losses(self, index: int) -> dict[str, Tensor]:
        view, posterior = self.views[self.view(index)], self.posterior
        seen = Sensitivity.of(self.splats, view.camera, self.background)
        errors = (seen.picture - truth_of(view, self.background, self.run.device)).square_()
        variance = posterior.variance(self.splats, view.camera, seen.gains)
        nll = (variance.log() + errors @ errors.new_full((3,), 1 / 3) / variance).mean() / 2
        ratios = posterior.log_deviations - self.log_prior
        kl = (((2 * ratios).exp() - 1) / 2 - ratios).mean(0) @ ratios.new_tensor(DIMENSIONS)
        kl = kl + posterior.by_place.square().sum() / (2 * len(ratios))
        return {"loss": nll + self.kl_weight * kl, "kl": kl}


def train_likelihood(
    splats: Gaussians, scene: Scene, plain: SplatSettings, settings: LikelihoodSettings, run: Run
) -> LinearisedModel:
    fit(objective := Likelihood(splats, scene, plain, settings, run))
    cameras = objective.cameras if settings.few_views or settings.unseen else []
    growth = settings.few_views, settings.unseen, settings.angle
    return LinearisedModel(scene.background, splats, objective.posterior, cameras, *growth)
