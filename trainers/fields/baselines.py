"""Completions that need no network. Each returns the items as grids, or flat."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr

from viewbench.core.images import Array
from viewbench.datasets.signals.samples import Samples, corners_round, grid_of, read_grids

MOST_FOR_ONE_SYSTEM, NEIGHBOURS = 1024, 12
DAMPING = 1.0  # the best of four on validation images
NOISE = 0.2  # the deviation of what PCA's components do not explain, with values in [-1, 1]


def interpolate(seen: Samples, queries: Array) -> Array:
    """Linear radial basis functions through the observed points; of many points, through the nearest."""
    options = {
        "kernel": "linear",
        "smoothing": 1e-4,
        "neighbors": NEIGHBOURS if seen.observed > MOST_FOR_ONE_SYSTEM else None,
    }
    return np.array([RBFInterpolator(*each, **options)(queries) for each in zip(seen.points, seen.values, strict=True)])


def fit_grid(seen: Samples, sizes: Sequence[int]) -> Array:
    """The grid that fits the first item by least squares. Where few points fall, it keeps to their interpolation."""
    points, start = seen.points[0], interpolate(seen, grid_of(*sizes))[0].clip(-1, 1)
    first, *others = (
        csr_array((weights, (np.arange(len(points)), np.ravel_multi_index(at, sizes))), (len(points), len(start)))
        for at, weights in corners_round(points, sizes)
    )
    reading = sum(others, first)
    changes = [lsqr(reading, channel, DAMPING)[0] for channel in (seen.values[0] - reading @ start).T]
    grid: Array = (start + np.transpose(changes)).reshape(1, *sizes, -1)
    return grid


@dataclass(frozen=True)
class Examples:
    grids: Array  # of the training items: item x size x ... x channel
    components: int

    @cached_property
    def average(self) -> Array:
        mean: Array = self.grids.mean(0, keepdims=True)
        return mean

    @cached_property
    def basis(self) -> Array:
        """The principal components, each as long as its deviation."""
        centred = (self.grids - self.average).reshape(len(self.grids), -1)
        vectors = np.linalg.eigh((centred @ centred.T).astype(float))[1][:, ::-1][:, : self.components]
        scaled: Array = vectors.T.astype(np.float32) @ centred / np.float32(np.sqrt(len(centred)))
        return scaled.reshape(-1, *self.grids.shape[1:])

    def mean(self, seen: Samples) -> Array:
        return self.average.repeat(len(seen.points), 0)

    def nearest(self, seen: Samples) -> Array:
        """The training item that is nearest at the observed points."""
        gaps = [
            np.square(read_grids(self.grids, p) - v).sum((1, 2)) for p, v in zip(seen.points, seen.values, strict=True)
        ]
        found: Array = self.grids[np.argmin(gaps, 1)]
        return found

    def pca(self, seen: Samples) -> Array:
        """The most likely code, under the normal distribution of the training items' codes."""
        codes = []
        for points, values in zip(seen.points, seen.values, strict=True):
            rows = read_grids(self.basis, points).reshape(len(self.basis), -1)
            rest = (values - read_grids(self.average, points)).ravel()
            codes.append(np.linalg.solve(rows @ rows.T + NOISE**2 * np.eye(len(rows)), rows @ rest))
        completed: Array = self.average + np.tensordot(np.array(codes, np.float32), self.basis, 1)
        return completed
