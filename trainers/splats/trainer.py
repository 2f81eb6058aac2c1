"""One trainer for 3DGS and SGS. SGS is 3DGS until its variational phase starts."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array, composite
from viewbench.core.seeds import rng, unit_hash
from viewbench.datasets.scenes.scene import Scene, View
from viewbench.geometry.cameras import Camera
from viewbench.models.gaussians import Gaussians, NormalBlock, Posterior
from viewbench.trainers.harness import Run, State
from viewbench.trainers.splats import losses
from viewbench.trainers.splats.densify import densify, reset_opacity, tally
from viewbench.trainers.splats.settings import SplatSettings, VariationalSettings


class SplatTrainer:
    """Call `fit`, then `predict`. Without `variational` it is plain 3DGS."""

    def __init__(
        self, scene: Scene, settings: SplatSettings, variational: VariationalSettings | None, run: Run
    ) -> None:
        self.settings, self.variational, self.run = settings, variational, run
        self.views, self.extent, self.background = scene.train, scene.extent, scene.background
        self.half_views = [v.resized(-(-v.camera.width // 2), -(-v.camera.height // 2)) for v in scene.train]
        self.sh_degree = (variational or settings).sh_degree
        steps, growth = settings.steps, settings.densify
        self.switch = steps if variational is None else min(round(variational.start * steps), steps - 1)
        self.last_round = min(round(growth.stop * steps), self.switch)
        self.rounds = set(np.linspace(growth.start * steps, self.last_round, growth.rounds + 1)[1:].round().astype(int))
        self.resets = set(np.linspace(0, self.last_round, growth.opacity_resets + 2)[1:-1].round().astype(int))

        points = scene.points
        if len(points) > growth.max_splats:
            points = rng(run.seed, "points").choice(points, max(4, growth.max_splats), replace=False)
        start = Gaussians.from_points(points, self.sh_degree)
        self._adopt(Gaussians(**{name: value.to(run.device) for name, value in vars(start).items()}), None)

    def _adopt(self, gaussians: Gaussians, posterior: Posterior | None) -> None:
        """Make these the trained values, with a fresh optimiser."""
        self.gaussians, self.posterior = gaussians, posterior
        rates = self.settings.rates
        by_name = {"log_scales": rates.scale, "quats": rates.rotation}
        if posterior is None:
            by_name |= {"means": 0.0, "logits": rates.opacity, "base": rates.base_colour, "rest": rates.view_colour}
        groups = [{"name": n, "params": [getattr(gaussians, n).requires_grad_()], "lr": r} for n, r in by_name.items()]
        if posterior is not None and self.variational is not None:
            values = [value.requires_grad_() for block in posterior.blocks for value in (block.mean, block.factor)]
            groups.append({"name": "posterior", "params": values, "lr": self.variational.rate})
        self.optimizer = torch.optim.Adam(groups, eps=1e-15, fused=True)
        self.pull = gaussians.means.new_zeros(len(gaussians), 2)

    def _view(self, index: int) -> View:
        """Each view once, in a random order, and then again."""
        views = self.half_views if index < self.settings.half_size_until * self.settings.steps else self.views
        epoch, position = divmod(index, len(views))
        return views[int(rng(self.run.seed, "views", epoch).permutation(len(views))[position])]

    def _plain_step(self, index: int, camera: Camera, truth: Tensor, background: float) -> dict[str, Tensor]:
        settings, rates, done = self.settings, self.settings.rates, index / self.settings.steps
        position_rate = self.extent * rates.position ** (1 - done) * rates.final_position**done
        next(group for group in self.optimizer.param_groups if group["name"] == "means")["lr"] = position_rate
        picture, meta = self.gaussians.render(camera, background, min(int(done / settings.sh_interval), self.sh_degree))
        meta["means2d"].retain_grad()
        loss = losses.photometric(picture, truth, settings.ssim_weight)
        loss.backward()
        self.optimizer.step()
        if index < self.last_round:
            tally(self.pull, meta)
        if index + 1 in self.rounds:
            after_reset = any(reset <= index for reset in self.resets)
            generator = self.run.generator("split", index)
            self.gaussians = densify(
                self.gaussians, self.optimizer, self.pull, settings.densify, self.extent, after_reset, generator
            )
            self.pull = self.pull.new_zeros(len(self.gaussians), 2)
            if not len(self.gaussians):
                raise ViewbenchError(f"{self.run.label}: every splat faded away by step {index}; check the cameras")
        if index + 1 in self.resets:
            reset_opacity(self.gaussians, self.optimizer)
        return {"loss": loss, "splats": torch.tensor(len(self.gaussians))}

    def _draws(self, posterior: Posterior, camera: Camera, count: int, generator: torch.Generator) -> Tensor:
        draws = posterior.sample(self.gaussians, count, generator)
        return torch.stack([draw.render(camera, self.background, self.sh_degree)[0] for draw in draws]).clamp(0, 1)

    def _variational_step(
        self, index: int, camera: Camera, truth: Tensor, settings: VariationalSettings
    ) -> dict[str, Tensor]:
        if self.posterior is None:
            self._adopt(self.gaussians, Posterior.around(self.gaussians, settings.prior_deviation))
        assert self.posterior is not None
        draws = self._draws(self.posterior, camera, settings.draws, self.run.generator("draws", index))
        picture = draws.mean(0)
        kl, ause = self.posterior.kl(), losses.ause(picture, truth, losses.spread(draws.detach()))
        loss = losses.photometric(picture, truth, self.settings.ssim_weight)
        loss = loss + settings.kl_weight * kl + settings.ause_weight * ause
        loss.backward()
        self.optimizer.step()
        return {"loss": loss, "kl": kl, "ause": ause}

    def step(self, index: int) -> dict[str, Tensor]:
        view = self._view(index)
        self.optimizer.zero_grad()
        if self.variational is None or index < self.switch:
            # Over a fixed background, fog of its colour would cost nothing.
            background = self.background and unit_hash(self.run.seed, "background", index)
            truth = torch.from_numpy(composite(view.rgba, background)).to(self.run.device)
            return self._plain_step(index, view.camera, truth, background)
        truth = torch.from_numpy(view.picture).to(self.run.device)
        return self._variational_step(index, view.camera, truth, self.variational)

    def state(self) -> State:
        blocks = None if self.posterior is None else [vars(block) for block in self.posterior.blocks]
        return {
            "gaussians": vars(self.gaussians),
            "posterior": blocks,
            "pull": self.pull,
            "optimizer": self.optimizer.state_dict(),
        }

    def fit(self) -> None:
        if saved := self.run.resume():
            posterior = saved["posterior"] and Posterior(*(NormalBlock(**block) for block in saved["posterior"]))
            self._adopt(Gaussians(**saved["gaussians"]), posterior)
            self.optimizer.load_state_dict(saved["optimizer"])
            self.pull = saved["pull"]
        first = saved["step"] if saved else 0
        with self.run.reproducibly():
            self.run.optimise(self.step, self.switch, self.state, first)
            slower = replace(self.run, label=f"{self.run.label}, variational")  # with a time left of its own
            slower.optimise(self.step, self.settings.steps, self.state, max(first, self.switch))

    @property
    def result(self) -> Gaussians:
        """The trained splats; for SGS, the posterior's mean."""
        return self.gaussians if self.posterior is None else self.posterior.mean(self.gaussians)

    @torch.no_grad()
    def predict(self, view: View) -> tuple[Array, Array | None]:
        """The picture from a view's camera, and for SGS the uncertainty of each pixel."""
        with self.run.reproducibly():
            if self.posterior is None or self.variational is None:
                picture = self.gaussians.render(view.camera, self.background, self.sh_degree)[0]
                return picture.clamp(0, 1).cpu().numpy(), None
            generator = self.run.generator("prediction", view.name)
            draws = torch.cat(
                [self._draws(self.posterior, view.camera, 1, generator) for _ in range(self.variational.test_draws)]
            )
            return draws.mean(0).cpu().numpy(), losses.spread(draws).cpu().numpy()
