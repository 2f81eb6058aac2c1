"""How well an uncertainty map ranks the errors of a picture, and how well it gives their size."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, special

from viewbench.core.images import Array
from viewbench.core.seeds import rng

RANKING = ("ause_rmse", "ause_mae", "ause_rmse_normalised", "ause_mae_normalised", "aurg_rmse", "aurg_mae")
PROBABILISTIC = ("nll", "calibration_error")
LEVELS = 100
LEAST_DEVIATION = 1 / (255 * 12**0.5)  # that of rounding to 8 bits


def sums_below(values: Array, ends: Array) -> Array:
    """The sum of values[:end] for each end, in one pass."""
    starts = np.unique(np.append(ends[ends < len(values)], 0))
    totals = np.append(0, np.add.reduceat(values, starts, dtype=float).cumsum())
    sums: Array = totals[np.searchsorted(starts, ends)]
    return sums


def _argsort(values: Array) -> Array:
    """For float32, sorting each value's bits with its index packed beside them is several times faster."""
    if values.dtype != np.float32:
        return values.argsort()
    bits, packed = values.view(np.int32), np.empty((len(values), 2), "<i4")
    packed[:, 0], packed[:, 1] = np.arange(len(values), dtype=np.int32), bits ^ (bits >> 31 & 0x7FFFFFFF)
    packed.view("<i8").ravel().sort()
    return packed[:, 0].astype(np.intp)


class Ranking:
    """Pixels in order of uncertainty. Where a cut falls among equal ones, each is kept in equal part."""

    def __init__(self, uncertainty: Array, fractions: int = 100) -> None:
        count = uncertainty.size
        self.kept = np.maximum(count - np.rint(np.arange(fractions) * count / fractions).astype(int), 1)
        flat = uncertainty.ravel()
        self.order = _argsort(flat)
        ranked = flat.take(self.order, mode="clip")
        self.ties = np.stack([np.searchsorted(ranked, ranked[self.kept - 1], side) for side in ("left", "right")])

    def curves(self, errors: Array) -> tuple[Array, Array]:
        """The mean error that is left as the most uncertain pixels are dropped, and as the worst ones are."""
        flat, (first, last) = errors.ravel(), self.ties
        before, through = sums_below(flat.take(self.order, mode="clip"), self.ties)
        sums = before + (through - before) * (self.kept - first) / (last - first)
        by_error = np.sort(flat.view(f"i{flat.itemsize}")).view(flat.dtype)  # errors are not negative
        return sums / self.kept, sums_below(by_error, self.kept) / self.kept


def sparsification(
    residuals: Array, uncertainty: Array, fractions: int = 100
) -> tuple[dict[str, float], dict[str, Array]]:
    """The `RANKING` metrics and their curves, from residuals with a last axis of channels."""
    ranking, metrics, curves = Ranking(uncertainty, fractions), {}, dict[str, Array]()
    channel_mean = np.full(residuals.shape[-1], 1 / residuals.shape[-1], residuals.dtype)
    for name, errors, power in (("rmse", np.square(residuals), 0.5), ("mae", np.abs(residuals), 1)):
        curve, oracle = (each**power for each in ranking.curves(errors.reshape(-1, len(channel_mean)) @ channel_mean))
        area = max(float(np.trapezoid(curve - oracle, dx=1 / fractions)), 0.0)
        metrics[f"ause_{name}"] = area
        metrics[f"ause_{name}_normalised"] = area / float(curve[0]) if curve[0] else 0.0
        metrics[f"aurg_{name}"] = float(np.trapezoid(curve[0] - curve, dx=1 / fractions))
        curves |= {name: curve, f"oracle_{name}": oracle}
    return metrics, curves


def likelihood(residuals: Array, deviation: Array) -> tuple[dict[str, float], dict[str, Array]]:
    """The `PROBABILISTIC` metrics, with the map read as the standard deviation of a normal for each channel."""
    deviation = np.maximum(deviation.astype(float), LEAST_DEVIATION)
    sizes = np.sort(np.abs(residuals) / deviation[..., None], axis=None)
    levels = np.linspace(0, 1, LEVELS + 1)
    coverage = np.searchsorted(sizes, special.ndtri((1 + levels) / 2)) / len(sizes)
    nll = np.log(deviation).mean() + (np.square(sizes).mean() + np.log(2 * np.pi)) / 2
    return {"nll": float(nll), "calibration_error": float(np.abs(coverage - levels)[1:-1].mean())}, {
        "coverage": coverage
    }


def _edges(_item: str, picture: Array) -> Array:
    grey = picture.mean(-1)
    strength: Array = np.hypot(ndimage.sobel(grey, 0), ndimage.sobel(grey, 1))
    return strength


TRIVIAL_MAPS: dict[str, Callable[[str, Array], Array]] = {
    "random": lambda item, picture: rng("random uncertainty", item).random(picture.shape[:2]),
    "edges": _edges,
}
"""Baselines: from an item's id and its predicted picture to a map."""
