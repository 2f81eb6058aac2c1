"""What the two stages' trainings share."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from viewbench.models.fields.hashgrid import HashGrid
from viewbench.models.transparent.layers import to_srgb
from viewbench.models.transparent.solid import Seen, Solid
from viewbench.models.transparent.stages import Nested, Outer
from viewbench.trainers.harness import Run, State
from viewbench.trainers.transparent.settings import Schedule

Losses = dict[str, Tensor]  # weighted
PROBES, REACH, REFRESH = 192, 0.04, 16
WARM_UP, SETTLING = 0.02, 0.05  # of the steps


def colour_errors(linear: Tensor, photo: Tensor) -> Tensor:
    """Where the photo is clipped, anything brighter is right too."""
    shown = to_srgb(linear)
    gaps = torch.where(photo < 1, shown, shown.clamp(max=1)) - photo
    return (gaps.square().sum(-1) + 1e-3).sqrt()


def shape_losses(solid: Solid, seen: Seen, schedule: Schedule, done: float, generator: torch.Generator) -> Losses:
    """The eikonal loss, also at points drawn by lot; and the turn of the normal over a short way.

    The second comes in slowly, since at first it would hold the sphere as it is.
    """
    anywhere = (2 * torch.rand((PROBES, 3), generator=generator) - 1).to(seen.points.device)
    near = seen.points[:PROBES] + REACH * torch.randn((PROBES, 3), generator=generator).to(anywhere)[: len(seen.points)]
    gradients = solid.field.probe(torch.cat([anywhere, near]))[1]
    turns = F.normalize(gradients[PROBES:], dim=-1) - F.normalize(seen.gradients[:PROBES], dim=-1)
    return {
        "eikonal": schedule.eikonal * (torch.cat([gradients, seen.gradients]).norm(dim=-1) - 1).square().mean(),
        "smoothness": schedule.smoothness * done * turns.square().sum() / PROBES,
    }


def train(
    model: Outer | Nested, schedule: Schedule, losses_at: Callable[[float, torch.Generator], Losses], run: Run
) -> None:
    """`losses_at` is given the share of the steps that is done."""
    sharpness, (start, end) = model.solid.field.log_sharpness, schedule.sharpness
    shape = [*model.solid.field.parameters()]
    rest = [each for name, each in model.named_parameters() if each.requires_grad and ".field." not in name]
    optimiser = torch.optim.Adam([{"params": shape}, {"params": rest}], betas=(0.9, 0.99), eps=1e-12, fused=True)
    own = [*model.solid.field.modules()]
    grids = [each for each in model.modules() if isinstance(each, HashGrid) and each.table.requires_grad]

    def step(index: int) -> Losses:
        done = index / schedule.steps
        rate = schedule.learning_rate * (0.525 + 0.475 * math.cos(math.pi * done))
        # Until the background is sharp, it passes for what is seen through the glass, and the shape would shrink.
        for group, first in zip(optimiser.param_groups, (schedule.hold, 0), strict=True):
            group["lr"] = rate * min(1, max(0, (done - first + 1 / schedule.steps) / WARM_UP))
        for grid in grids:  # from coarse to fine
            grid.active = min(len(grid.sizes), 2 + int(done * len(grid.sizes) * (2 if grid in own else 6)))
        if end is not None or done < SETTLING:
            sharpness.data.fill_(math.log(start) + done * math.log((end or start) / start))
        if index % REFRESH == 0:
            model.solid.refresh()
        losses = losses_at(done, run.generator("rays", index))
        optimiser.zero_grad()
        (loss := torch.stack([*losses.values()]).sum()).backward()
        optimiser.step()
        return {"loss": loss, **losses}

    def state() -> State:
        return {"model": model.state_dict(), "optimiser": optimiser.state_dict()}

    if saved := run.resume():
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
    run.optimise(step, schedule.steps, state, saved["step"] if saved else 0)
    for grid in grids:
        grid.active = len(grid.sizes)
    model.solid.refresh()
