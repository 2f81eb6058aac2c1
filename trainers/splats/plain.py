"""3D Gaussian Splatting."""

from dataclasses import fields
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from viewbench.core.errors import ViewbenchError
from viewbench.core.seeds import rng
from viewbench.datasets.scenes.scene import Scene
from viewbench.models.gaussians import Gaussians
from viewbench.trainers.harness import Run
from viewbench.trainers.splats.adam import Rate
from viewbench.trainers.splats.densify import densify, reset_opacity, tally
from viewbench.trainers.splats.photometric import photometric
from viewbench.trainers.splats.settings import SplatSettings, Start
from viewbench.trainers.splats.trainer import Objective, fit, truth_of

HUGE = 0.1  # of the scene's reach; larger splats are pruned once opacities have been reset


class Plain(Objective):
    meta: dict[str, Any]  # of the last render

    def __init__(self, scene: Scene, settings: SplatSettings, start: Start, run: Run) -> None:
        growth, points = settings.densify, scene.points
        if len(points) > growth.max_splats:
            points = rng(run.seed, "points").choice(points, growth.max_splats, replace=False)
        seeds = Gaussians.from_points(points[KDTree(points[:, :3]).indices])  # neighbours side by side
        super().__init__({}, scene.train, max(1, round(start.stop * settings.steps)), run)
        self.adopt(seeds.to(run.device))
        self.settings, self.extent, self.background = settings, scene.extent, scene.background
        # Cameras that face one way stand close together, and by their extent alone most splats would be huge.
        self.reach = max(self.extent, float(np.median(np.linalg.norm(points[:, :3] - scene.centre, axis=1))))
        self.sh_degree = start.sh_degree
        self.halves = [view.resized(-(-view.camera.width // 2), -(-view.camera.height // 2)) for view in scene.train]
        self.last_round = min(round(growth.stop * settings.steps), self.steps - 1)  # splits are never left untrained
        first = min(growth.start * settings.steps, self.last_round)
        self.rounds = set(np.linspace(first, self.last_round, growth.rounds + 1)[1:].round().astype(int))
        self.resets = set(np.linspace(0, self.last_round, growth.opacity_resets + 2)[1:-1].round().astype(int))

    def adopt(self, gaussians: Gaussians) -> None:
        self.values = {**vars(gaussians), "pull": gaussians.means.new_zeros(2, len(gaussians))}

    @property
    def gaussians(self) -> Gaussians:
        return Gaussians(*(self.values[field.name] for field in fields(Gaussians)))

    def rates(self, index: int) -> dict[str, Rate]:
        rates, done = self.settings.rates, index / self.settings.steps
        colour = torch.full(self.values["harmonics"].shape[1:], rates.view_colour)
        colour[0] = rates.base_colour
        position = self.extent * rates.position ** (1 - done) * rates.final_position**done
        shape = {"quats": rates.rotation, "log_scales": rates.scale}
        return {"means": position, **shape, "logits": rates.opacity, "harmonics": colour.flatten()}

    def losses(self, index: int) -> dict[str, Tensor]:
        small = index < self.settings.half_size_until * self.settings.steps
        view = (self.halves if small else self.views)[self.view(index)]
        background = self.backdrop(index, self.background)
        picture, self.meta = self.gaussians.render(view.camera, background)
        self.meta["means2d"].retain_grad()
        loss = photometric(picture, truth_of(view, background, self.run.device), self.settings.ssim_weight)
        return {"loss": loss, "splats": torch.tensor(len(self.gaussians))}

    def after(self, index: int) -> None:
        settings, done = self.settings, index + 1
        if index < self.last_round:
            tally(self.values["pull"], self.meta)
        if done in self.rounds:
            huge = HUGE * self.reach if any(reset < done for reset in self.resets) else np.inf
            pull, generator = self.values["pull"], self.run.generator("split", index)
            self.adopt(densify(self.gaussians, self.adam, pull, settings.densify, self.extent, huge, generator))
            if not len(self.gaussians):
                raise ViewbenchError(f"{self.run.label}: every splat faded away by step {index}; check the cameras")
        if done in self.resets:
            reset_opacity(self.gaussians, self.adam)
        degree = min(int(done / settings.steps / settings.sh_interval), self.sh_degree)
        if degree > self.gaussians.sh_degree:
            self.values["harmonics"] = self.gaussians.with_degree(degree).harmonics


def train_splats(scene: Scene, settings: SplatSettings, start: Start, run: Run) -> Gaussians:
    fit(objective := Plain(scene, settings, start, run))
    return objective.gaussians.with_degree(start.sh_degree)
