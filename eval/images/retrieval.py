"""Whether a garment is recognised among others by its colours, in any pose."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from viewbench.core.images import Array
from viewbench.core.seeds import unit_hash

CANDIDATES = 50
_AXES = np.array([axis for axis in product((-1, 0, 1), repeat=3) if axis > (0, 0, 0)])
_QUANTILES = (np.arange(32) + 0.5) / 32


def signature(rgb: Array, mask: Array) -> Array:
    """The quantiles of the colours along 13 axes. Two signatures' L1 distance is a sliced Wasserstein distance."""
    quantiles: Array = np.quantile(
        rgb[mask] @ (_AXES / np.linalg.norm(_AXES, axis=1, keepdims=True)).T, _QUANTILES, axis=0
    )
    return quantiles.ravel()


def candidates(right: str, garments: Mapping[str, Array]) -> list[str]:
    """The right one, and others by lot."""
    return [right, *sorted(garments.keys() - {right}, key=lambda name: unit_hash(right, name))[: CANDIDATES - 1]]


def is_retrieved(found: Array, among: list[Array]) -> bool:
    """Whether the first is nearest; a tie is a miss."""
    distances = np.abs(np.array(among) - found).sum(1)
    return bool((distances[0] < distances[1:]).all())
