"""Stage 2: the glass, and the surface inside it, by tracing rays through the outer mesh."""

import numpy as np
import torch
from scipy.ndimage import binary_erosion
from scipy.optimize import differential_evolution
from torch import Tensor

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array
from viewbench.core.seeds import rng
from viewbench.models.transparent.stages import Nested
from viewbench.rendering.refraction import dot, schlick
from viewbench.rendering.shell import Shell
from viewbench.trainers.harness import Run
from viewbench.trainers.transparent.loop import PROBES, Losses, colour_errors, shape_losses, train
from viewbench.trainers.transparent.pixels import Pixels, draw
from viewbench.trainers.transparent.settings import InnerSchedule

SEARCH_RAYS, ROUNDS = 2048, 12
CLOSE = 0.1  # a difference of colours
EVENNESS = 1.0  # the weight that holds the glass to one index and thickness


def without_rim(outline: Array, share: float) -> Array:
    """The mask, less a band along its edge that is `share` of its width. There light runs round within a thick wall."""
    reach = 2 * round(share * outline.shape[1]) + 1
    inner: Array = binary_erosion(outline, np.ones((reach, reach), bool), border_value=1)
    return inner


def _rows_through(shell: Shell, pixels: Pixels, rim: float) -> Tensor:
    kept = []
    for view, rows in zip(pixels.views, pixels.rows, strict=True):
        outline = (shell.faces_hit(rows[:, :3], rows[:, 3:6]) >= 0).view(view.camera.height, -1).cpu().numpy()
        kept.append(rows[torch.from_numpy(without_rim(outline, rim).ravel())])
    if not len(rows := torch.cat(kept)):
        raise ViewbenchError("no training pixel sees the shell inside its rim")
    return rows


@torch.no_grad()
def find_glass(model: Nested, rows: Tensor, run: Run, rounds: int = ROUNDS) -> None:
    """Start from the uniform glass that brings the most pixels near the background that their rays reach.

    Gradients alone stop at the first pattern that happens to match.
    """
    origins, directions, photo = draw(rows, SEARCH_RAYS, run.generator("search"))
    logits = model.glass.logits
    count = 3 if model.glass.interface == "thick" else 1

    def mismatch(trial: Array) -> float:
        logits[:count] = torch.from_numpy(trial)
        way = model.shell.trace(origins, directions, lambda _: model.glass.of_logits(logits))
        passing = way.passing * (1 - schlick(-dot(directions, way.entry.normal)))
        behind = passing * model.background(way.outside.origin * way.outside.sound, way.outside.direction)
        matches = (-colour_errors(behind, photo) / CLOSE).exp()
        return -float((matches * way.outside.sound[:, 0]).sum() / (way.outside.sound.sum() + SEARCH_RAYS / 20))

    options = {
        "popsize": 8,
        "maxiter": min(rounds, ROUNDS * count // 3),
        "tol": 0,
        "polish": False,
        "rng": rng("glass", run.seed),
    }
    logits[:count] = torch.from_numpy(differential_evolution(mismatch, [(-3.5, 3.0)] * count, **options).x)


def train_inner(model: Nested, pixels: Pixels, schedule: InnerSchedule, run: Run) -> None:
    with run.reproducibly():
        rows = _rows_through(model.shell, pixels, schedule.rim * (model.glass.interface == "thick"))
        if not model.glass.straight and schedule.steps:
            find_glass(model, rows, run, schedule.steps // 50)

        def losses_at(done: float, generator: torch.Generator) -> Losses:
            origins, directions, photo = draw(rows, schedule.rays, generator)
            colour, way, seen = model.through(origins, directions, generator)
            departures = model.glass.departure(model.glass.waves(way.entry.point[:PROBES]))
            tilts = model.tilt(way.entry.point[:PROBES]) if model.tilt else origins.new_zeros(1, 3)
            return {
                "tilt": (schedule.tilt or 0) * tilts.square().sum(-1).mean(),
                "colour": colour_errors(colour, photo).mean(),
                "emptiness": schedule.emptiness * seen.opacity.mean(),
                "evenness": EVENNESS * departures.square().mean(),
                **shape_losses(model.solid, seen, schedule, done, generator),
            }

        train(model, schedule, losses_at, run)
