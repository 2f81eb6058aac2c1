"""Adaptive density control: clone, split and prune splats, and keep the optimiser's state in step."""

import math
from typing import Any

import torch
from torch import Tensor

from viewbench.models.gaussians import Gaussians, opacity
from viewbench.trainers.splats.adam import Adam
from viewbench.trainers.splats.settings import Densification

SPLIT_SHRINK = 1.6
RESET_OPACITY = 0.01


def tally(pull: Tensor, meta: dict[str, Any]) -> None:
    """Add one view to `pull`, 2 x N: the sum of the centre's gradient norms in NDC units, and the views counted."""
    x, y = meta["means2d"].grad[0].unbind(1)
    pull[0] += ((x * (meta["width"] / 2)).square_() + (y * (meta["height"] / 2)).square_()).sqrt_()
    pull[1] += meta["radii"][0, :, 0] > 0


@torch.no_grad()
def densify(
    gaussians: Gaussians, adam: Adam, pull: Tensor, settings: Densification, extent: float, huge: float,
    generator: torch.Generator,
) -> Gaussians:  # fmt: skip
    """Return the new set, in which children follow their parent: neighbours in space stay near in memory."""
    size = gaussians.log_scales.amax(1).exp()
    alive = (opacity(gaussians.logits) >= settings.min_opacity) & (size <= huge)
    score = pull[0] / pull[1].clamp(min=1) * alive
    # A clone and a split each add one splat. At the cap, the strongest gradients go first.
    room = max(0, settings.max_splats - int(alive.sum()))
    grown = torch.zeros_like(alive)
    grown[score.argsort(descending=True, stable=True)[: min(room, int((score >= settings.gradient).sum()))]] = True
    parents = torch.repeat_interleave(alive.long() + grown)
    split = (grown & (size > settings.split_size * extent))[parents]
    new = gaussians[parents]
    if split.any():
        noise = torch.randn((int(split.sum()), 3, 1), generator=generator).to(pull.device)
        new.means[split] += (new[split].axes() @ noise)[..., 0]
        new.log_scales[split] -= math.log(SPLIT_SHRINK)
    adam.select(parents, split | (parents.diff(prepend=parents.new_tensor([-1])) == 0))
    return new


@torch.no_grad()
def reset_opacity(gaussians: Gaussians, adam: Adam) -> None:
    gaussians.logits.clamp_(max=math.log(RESET_OPACITY / (1 - RESET_OPACITY)))
    adam.moments["logits"].zero_()
