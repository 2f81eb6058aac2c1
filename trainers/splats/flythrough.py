"""A video of a model: its picture and, beside that, its uncertainty."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from matplotlib import colormaps

from viewbench.core.images import Array
from viewbench.core.progress import progress
from viewbench.core.video import write_video
from viewbench.geometry.cameras import Camera
from viewbench.models.splat_models import SampledModel, SplatModel

FRAMES, DRAWS = 96, 4


@torch.no_grad()
def write_flythrough(model: SplatModel, path: list[Camera], file: Path) -> None:
    """The colours of the uncertainty span up to its 99th percentile in the first frame."""
    if isinstance(model, SampledModel):
        model = replace(model, draws=DRAWS)
    first = model.predict(path[0])[1]
    top = 1 if first is None else np.percentile(first.cpu().numpy(), 99) or 1

    def frame(camera: Camera) -> Array:
        picture, uncertainty = model.predict(camera)
        if uncertainty is None:
            return picture.cpu().numpy()
        return np.hstack([picture.cpu().numpy(), colormaps["magma"](uncertainty.cpu().numpy() / top)[..., :3]])

    write_video(file, map(frame, progress(path, "fly-through")))
