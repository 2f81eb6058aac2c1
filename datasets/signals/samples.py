"""Samples of signals, and signals on grids. A grid's axes are the points' coordinates, in order."""

from collections.abc import Iterator, Sequence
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


def corners_round(points: Array, sizes: Sequence[int]) -> Iterator[tuple[Array, Array]]:
    """For each corner of the points' cells: its indices, dimension x point, and its weights in linear interpolation."""
    shape = np.array(sizes)
    places = np.clip((points + 1) * shape / 2 - 0.5, 0, shape - 1)
    cells = np.minimum(places.astype(int), shape - 2)
    for corner in product((0, 1), repeat=len(shape)):
        weights = (1 - np.abs(places - cells - corner)).prod(1, dtype=np.float32)
        if weights.max() > 1e-4:  # a pixel's centre needs one corner alone
            yield (cells + corner).T, weights


def read_grids(grids: Array, points: Array) -> Array:
    """From item x size x ... x channel to item x point x channel."""
    return np.asarray(sum(weights[:, None] * grids[:, *at] for at, weights in corners_round(points, grids.shape[1:-1])))


def as_bytes(values: Array) -> Array:
    return to_bytes((values + 1) / 2)


def as_values(stored: Array) -> Array:
    values: Array = 2 * to_floats(stored) - 1
    return values
