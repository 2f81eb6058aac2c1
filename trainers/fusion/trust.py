"""How far a mesher believes each view, normal and error."""

import math

import numpy as np
import torch
from torch import Tensor

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array
from viewbench.core.progress import say
from viewbench.datasets.sixview import SixViews
from viewbench.datasets.view_checks import empty_views
from viewbench.geometry.cameras import VIEWS


def usable_views(views: SixViews, label: str) -> Array:
    """Those whose mask is not empty. The others are named."""
    seen = ~np.isin(VIEWS, names := empty_views(views))
    if empty := ", ".join(names):
        if seen.sum() < 2:
            raise ViewbenchError(f"{label}: the mask is empty in {empty}")
        say(f"{label}: leaving out the views whose mask is empty: {empty}")
    return seen


def geometry_weights(cosines: Tensor, max_cosine: float) -> Tensor:
    """From the cosines of normals with their rays: trust one that faces its camera, and none that could not be seen."""
    return torch.where(cosines < max_cosine, cosines.abs().exp(), 0)


def drop_outliers(errors: Tensor, weights: Tensor, share: float) -> Tensor:
    """The weights, with 0 for all but the smallest `share` of the errors that have one."""
    count = int((weights > 0).sum())
    worst = errors.detach().where(weights > 0, -math.inf).topk(count - math.ceil(share * count), sorted=False)
    return weights.index_fill(0, worst.indices, 0)
