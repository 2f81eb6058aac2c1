"""Stage 1: the outer surface, from the photos alone."""

import torch
import torch.nn.functional as F
from torch import Tensor

from viewbench.models.transparent.layers import to_srgb
from viewbench.models.transparent.settings import Networks
from viewbench.models.transparent.solid import Seen
from viewbench.models.transparent.stages import Outer
from viewbench.trainers.harness import Run
from viewbench.trainers.transparent.loop import PROBES, SETTLING, Losses, colour_errors, shape_losses, train
from viewbench.trainers.transparent.pixels import Pixels, draw
from viewbench.trainers.transparent.settings import OuterSchedule


def _occlusion_loss(model: Outer, seen: Seen, generator: torch.Generator) -> Tensor:
    """The light's guess of what the object hides from itself, against a march from near its surface."""
    with torch.no_grad():
        distances, gradients, _ = model.solid.field.probe(points := seen.points[:: len(seen.points) // PROBES + 1])
        normals = F.normalize(gradients, dim=-1)
        points = points + (0.01 - distances[:, None]) * normals
        ways = F.normalize(
            normals + F.normalize(torch.randn(points.shape, generator=generator).to(points), dim=-1), dim=-1
        )
        blocked = model.look(points, ways, generator).opacity
    return (model.solid.shader.light.occlusion(points, ways) - blocked).abs().mean()


def train_outer(pixels: Pixels, networks: Networks, schedule: OuterSchedule, run: Run) -> Outer:
    with run.reproducibly():
        model, rows = Outer(networks, schedule.shading).to(run.device), torch.cat(pixels.rows)

        def losses_at(done: float, generator: torch.Generator) -> Losses:
            origins, directions, photo = draw(rows, schedule.rays, generator)
            seen, behind = model.look(origins, directions, generator), model.background(origins, directions, generator)
            losses = {"colour": colour_errors(seen.colour + (1 - seen.opacity) * behind, photo).mean()}
            if schedule.shading != "neus" and done >= SETTLING:
                if schedule.consistency:
                    some = len(origins) // 4
                    light = model.solid.shader.light.direct(directions[:some], directions.new_zeros(1))
                    losses["consistency"] = schedule.consistency * F.mse_loss(to_srgb(light), to_srgb(behind[:some]))
                if networks.indirect and len(seen.points):
                    losses["occlusion"] = _occlusion_loss(model, seen, generator)
            return losses | shape_losses(model.solid, seen, schedule, done, generator)

        train(model, schedule, losses_at, run)
    return model
