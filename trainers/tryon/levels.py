"""Find each stage's test-time level of noise augmentation, by a grid search on validation pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np
from torch import Tensor

from viewbench.core.images import Array, resize, to_floats
from viewbench.datasets.tryon.preprocessing import Pair
from viewbench.eval.images.perceptual import Lpips
from viewbench.models.tryon.cascade import Cascade, as_bytes, sample_stage

LEAST_SIDE = 32  # LPIPS is taken at no fewer pixels


class GarmentLpips:
    """The distance of some pairs' results from their truths, inside the true garment, at one size."""

    def __init__(self, pairs: Sequence[Pair], size: int) -> None:
        self.masks = np.stack([resize(each.pictures["truth_mask"], size, size) > 127 for each in pairs])
        self.masks |= ~self.masks.any((1, 2), keepdims=True)  # where no garment shows, all of the picture counts
        self.lpips = Lpips("vgg", True, self._inside([each.pictures["truth"] for each in pairs]), self.masks)

    def _inside(self, pictures: Sequence[Array] | Array) -> Array:
        resized = np.stack([resize(each, *self.masks.shape[1:]) for each in pictures])
        return np.where(self.masks[..., None], to_floats(resized), 1)

    def __call__(self, pictures: Array) -> Array:
        return self.lpips(self._inside(pictures))


def search_levels(
    cascade: Cascade, pairs: Mapping[str, Pair], levels: Sequence[float], batch: int, seed: int
) -> tuple[Cascade, dict[str, dict[float, float]]]:
    """Stage by stage, each from the best results of the one before. Also returns each level's LPIPS in the garment."""
    groups = [{name: pairs[name] for name in names} for names in batched(pairs, batch, strict=False)]
    before, sampling, scores = [dict[str, Tensor]() for _ in groups], dict(cascade.sampling), {}
    for part, stage in cascade.stages.items():
        tried = {level: sampling[part].model_copy(update={"level": level}) for level in levels}
        made, distances = {level: list[dict[str, Tensor]]() for level in levels}, dict.fromkeys(levels, 0.0)
        for group, low in zip(groups, before, strict=True):
            inputs, measure = cascade.inputs(group, seed), GarmentLpips([*group.values()], max(stage.size, LEAST_SIDE))
            for level in levels:
                made[level].append(sample_stage(stage, inputs, low, tried[level]))
                distances[level] += float(measure(as_bytes(made[level][-1]["truth"])).sum()) / len(pairs)
        best = min(levels, key=distances.__getitem__)
        sampling[part], before, scores[str(part)] = tried[best], made[best], distances
    return replace(cascade, sampling=sampling), scores
