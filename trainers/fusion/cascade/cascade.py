"""The cascade's steps, in their order."""

from typing import TYPE_CHECKING

import numpy as np
from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array, resize
from viewbench.datasets.sixview import COLOUR, SixViews
from viewbench.datasets.view_checks import is_sheet
from viewbench.geometry.cameras import Camera
from viewbench.rendering.meshes.painting import paint
from viewbench.trainers.fusion.cascade.alignment import outline_shifts, recentre, shifted
from viewbench.trainers.fusion.cascade.fitting import Fit
from viewbench.trainers.fusion.cascade.settings import CascadeSettings, Phase
from viewbench.trainers.fusion.cascade.starts import first_mesh
from viewbench.trainers.fusion.cascade.targets import Targets
from viewbench.trainers.fusion.cascade.texturing import Projector
from viewbench.trainers.fusion.trust import usable_views
from viewbench.trainers.harness import Run

if TYPE_CHECKING:
    from viewbench.models.enhancer.enlarging import Enlarger

LEAST_FOR_COLOUR = 256  # pixels a side, at which the mesh's depth is tested
PICTURE_WEIGHT = 4  # of the user's own picture in the texture, beside a generated view


class Cascade:
    """Starts at the first mesh. Call its methods under `run.reproducibly()`.

    `picture` is the RGBA input from which the views were generated, framed as their front view, and of any size.
    """

    def __init__(self, views: SixViews, settings: CascadeSettings, run: Run, picture: Array | None = None) -> None:
        self.views, self.settings, self.run, self.picture = views, settings, run, picture
        self.weights = np.array(settings.view_weights) * (is_sheet(views) or usable_views(views, run.label))
        by_outlines = settings.align_views and views.camera == "orthographic"
        self.shifts = outline_shifts(views.masks) if by_outlines else np.zeros((len(self.weights), 2))
        try:
            self.mesh = first_mesh(settings.start, views, self.cameras, settings.grid)
        except ViewbenchError as error:
            raise ViewbenchError(f"{run.label}: {error}") from error

    @property
    def cameras(self) -> list[Camera]:
        return shifted(self.views.cameras, self.shifts)

    def _fit(self, phase: Phase, then: Phase | None = None) -> None:
        targets = Targets(self.views, phase.resolution, self.weights, self.settings, self.run.device)
        fit = Fit(self.mesh, self.shifts, targets, phase, self.settings)
        mesh, shifts = fit.run(self.run)
        move, self.shifts = recentre(shifts, self.views.cameras, self.weights)
        self.mesh = (mesh if then is None else fit.untangled(0.6 * then.edges[0])).apply_translation(move)

    def fit(self) -> None:
        """The coarse reconstruction."""
        for phase, then in zip(self.settings.phases, [*self.settings.phases[1:], None], strict=True):
            self._fit(phase, then)

    def _projector(self) -> Projector:
        size, weights = max(LEAST_FOR_COLOUR, self.views.size), self.weights.copy()
        pictures, cameras = list(self.views.pixels[COLOUR]), self.cameras
        if self.picture is not None:
            size = max(size, min(len(self.picture), self.settings.texture_size))
            pictures[0], weights[0] = self.picture, PICTURE_WEIGHT * weights[0]
        stack = np.array([resize(picture, size, size) for picture in pictures])
        return Projector(self.mesh, stack, cameras, weights, self.run.device)

    def coloured(self) -> Trimesh:
        return self._projector().coloured()

    def textured(self) -> Trimesh:
        return self._projector().textured(self.settings.texture_size)

    def refine(self, enlarger: Enlarger) -> None:
        """Enlarge the views. Then in each round: render the mesh, invert and enhance that, and fit the mesh again."""
        refinement, source = self.settings.refinement, self.picture
        source = self.views.pixels[COLOUR, 0] if source is None else source
        self.views = enlarger.enlarge(self.views, source, self.run.generator("enlarge"))
        for index in range(refinement.rounds):
            if refinement.feedback:
                start = np.stack([*paint(self.textured(), self.cameras, self.run.device)], 1)
                self.views = enlarger.enhance(self.views, source, self.run.generator("round", index), start)
            elif index:
                self.views = enlarger.enhance(self.views, source, self.run.generator("round", index))
            self._fit(refinement.fit)


def reconstruct(
    views: SixViews,
    settings: CascadeSettings,
    run: Run,
    enlarger: Enlarger | None = None,
    picture: Array | None = None,
) -> Trimesh:
    """A closed mesh with a UV texture, in the front camera's frame. Refinement needs the trained enhancer."""
    with run.reproducibly():
        cascade = Cascade(views, settings, run, picture)
        cascade.fit()
        if enlarger is not None and settings.refinement.rounds:
            cascade.refine(enlarger)
        return cascade.textured()
