"""Samples of signals, and signals on grids. A grid's axes are the points' coordinates, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from viewbench.core.images import Array, to_bytes, to_floats


@dataclass(frozen=True, eq=False)
class Samples:
    points: Array  # item x point x dimension, float32
    values: Array  # item x point x channel, float32
    count: int | None = None  # how many of them make one observation; by default all

    @property
    def observed(self) -> int:
        return self.count or int(self.points.shape[1])

    def observation(self) -> Self:
        return replace(self, points=self.points[:, : self.observed], values=self.values[:, : self.observed])


@dataclass(frozen=True, eq=False)
class TrainingSignals:
    whole: Samples  # from all over each item
    partial: Sequence[Samples]  # for each kind of observation, the samples that one is drawn from


def grid_of(*sizes: int) -> Array:
    """Point x dimension: the centres of so many pixels or voxels."""
    axes = [(2 * np.arange(size, dtype=np.float32) + 1) / size - 1 for size in sizes]
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(sizes))


def read_grids(grids: Array, points: Array) -> Array:
    """From item x size x ... x channel to item x point x channel, by linear interpolation."""
    sizes = np.array(grids.shape[1:-1])
    places = np.clip((points + 1) * sizes / 2 - 0.5, 0, sizes - 1)
    cells, total = (
        np.minimum(places.astype(int), sizes - 2),
        np.zeros((len(grids), len(points), grids.shape[-1]), np.float32),
    )
    for corner in product((0, 1), repeat=len(sizes)):
        weights = (1 - np.abs(places - cells - corner)).prod(1, dtype=np.float32)
        if weights.max() > 1e-4:  # a pixel's centre needs one corner alone
            total += weights[:, None] * grids[:, *(cells + corner).T]
    return total


def as_bytes(values: Array) -> Array:
    return to_bytes((values + 1) / 2)


def as_values(stored: Array) -> Array:
    values: Array = 2 * to_floats(stored) - 1
    return values
