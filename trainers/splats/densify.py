"""Adaptive density control: clone, split and prune splats, and keep the optimiser's state in step."""

from typing import Any

import torch
from torch import Tensor

from viewbench.models.gaussians import Gaussians
from viewbench.trainers.splats.settings import Densification

SPLIT_SHRINK = 1.6
RESET_OPACITY = 0.01
HUGE = 0.1  # of the scene's extent


def tally(pull: Tensor, meta: dict[str, Any]) -> None:
    """Add one view to `pull`, N x 2: the sum of the centre's gradient norms in NDC units, and the views counted."""
    gradient = meta["means2d"].grad[0] * pull.new_tensor([meta["width"] / 2, meta["height"] / 2])
    pull[:, 0] += gradient.norm(dim=1)
    pull[:, 1] += meta["radii"][0, :, 0] > 0


@torch.no_grad()
def densify(
    gaussians: Gaussians, optimizer: torch.optim.Optimizer, pull: Tensor, settings: Densification,
    extent: float, prune_huge: bool, generator: torch.Generator,
) -> Gaussians:  # fmt: skip
    """Return the new set. The optimiser, whose groups are named as the fields are, is moved over to it."""
    size = gaussians.log_scales.amax(1).exp()
    alive = gaussians.logits.sigmoid() >= settings.min_opacity
    if prune_huge:
        alive &= size <= HUGE * extent
    score = pull[:, 0] / pull[:, 1].clamp(min=1) * alive
    # A clone and a split each add one splat. At the cap, the strongest gradients go first.
    room = max(0, settings.max_splats - int(alive.sum()))
    grown = score.argsort(descending=True, stable=True)[: min(room, int((score >= settings.gradient).sum()))]
    large = size[grown] > settings.split_size * extent
    split, cloned = grown[large], grown[~large]
    alive[split] = False
    survivors = alive.nonzero()[:, 0]
    parents = torch.cat([survivors, cloned, split, split])

    new = Gaussians(**{name: value[parents] for name, value in vars(gaussians).items()})
    children = Gaussians(**{name: value[len(parents) - 2 * len(split) :] for name, value in vars(new).items()})
    if len(children):
        noise = torch.randn((len(children), 3, 1), generator=generator).to(pull.device)
        children.means.add_((children.axes() @ noise)[..., 0])
        children.log_scales.sub_(torch.tensor(SPLIT_SHRINK).log())
    for group in optimizer.param_groups:
        state = optimizer.state.pop(group["params"][0], {})
        for moment in state.keys() - {"step"}:
            state[moment] = state[moment][parents]
            state[moment][len(survivors) :] = 0
        group["params"] = [getattr(new, group["name"]).requires_grad_()]
        optimizer.state[group["params"][0]] = state
    return new


@torch.no_grad()
def reset_opacity(gaussians: Gaussians, optimizer: torch.optim.Optimizer) -> None:
    gaussians.logits.clamp_(max=torch.tensor(RESET_OPACITY).logit().item())
    for moment in ("exp_avg", "exp_avg_sq"):
        optimizer.state[gaussians.logits][moment].zero_()
