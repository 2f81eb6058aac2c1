"""The one loop that trains splats. An `Objective` says what it fits, and to which loss."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from viewbench.core.seeds import rng, unit_hash
from viewbench.datasets.scenes.scene import View
from viewbench.trainers.harness import Run, State
from viewbench.trainers.splats.adam import Adam, Rate


class Objective(ABC):
    """Its whole state is `values` and `adam`, so a checkpoint of those resumes any method."""

    def __init__(self, values: Mapping[str, Tensor], views: Sequence[View], steps: int, run: Run) -> None:
        self.values, self.views, self.steps, self.run, self.adam = dict(values), views, steps, run, Adam()

    def view(self, index: int) -> int:
        """Each view once, in a random order, and then again."""
        epoch, position = divmod(index, len(self.views))
        return int(rng(self.run.seed, "views", epoch).permutation(len(self.views))[position])

    def backdrop(self, index: int, background: float) -> float:
        """Cut-outs are trained over a random grey: over a fixed one, fog of its colour would cost nothing."""
        return background and unit_hash(self.run.seed, "background", index)

    @abstractmethod
    def rates(self, index: int) -> Mapping[str, Rate]:
        """The learning rate of each value that is trained."""

    @abstractmethod
    def losses(self, index: int) -> dict[str, Tensor]:
        """What is logged, of which "loss" is minimised."""

    def after(self, index: int) -> None:  # noqa: B027
        """Change the values between steps."""


def truth_of(view: View, background: float, device: torch.device) -> Tensor:
    """A photo as float RGB over a grey level."""
    pixels = torch.from_numpy(view.colours).to(device).float().div_(255)
    if pixels.shape[-1] == 3:
        return pixels
    return (pixels[..., :3] - background).mul_(pixels[..., 3:]).add_(background)


def step(objective: Objective, index: int) -> dict[str, Tensor]:
    rates = objective.rates(index)
    for name in rates:
        objective.values[name].requires_grad_()
    losses = objective.losses(index)
    losses["loss"].backward()
    objective.adam.step(objective.values, rates)
    objective.after(index)
    return losses


def fit(objective: Objective) -> None:
    def state() -> State:
        return {"values": objective.values, "moments": objective.adam.moments}

    run = objective.run
    if saved := run.resume():
        objective.values, objective.adam.moments, objective.adam.steps = (
            saved["values"],
            saved["moments"],
            saved["step"],
        )
    with run.reproducibly():
        run.optimise(partial(step, objective), objective.steps, state, objective.adam.steps)
    objective.values = {name: value.detach() for name, value in objective.values.items()}
