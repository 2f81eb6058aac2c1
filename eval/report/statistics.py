"""Summaries and tests. A method's values are a matrix, item x seed, whose items are objects or scenes."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from viewbench.core.images import Array
from viewbench.core.seeds import rng

ALPHA = 0.05
RESAMPLES = 10_000


@dataclass(frozen=True)
class Summary:
    mean: float
    interval: tuple[float, float] | None  # 95%, by an expanded percentile bootstrap over the items
    spread: float | None  # the standard deviation of the seeds' means


def summarise(values: Array) -> Summary:
    items, seeds, interval = values.mean(1), values.mean(0), None
    if len(items) > 1:
        options = {"n_resamples": RESAMPLES, "batch": 500, "method": "percentile", "rng": rng("bootstrap")}
        # Plain percentiles are too narrow for few items. Hesterberg's expansion makes them as wide as a t interval.
        reach = np.sqrt(len(items) / (len(items) - 1)) * stats.t.isf(ALPHA / 2, len(items) - 1)
        level = min(1 - 2 * stats.norm.sf(reach), 1 - 2 / RESAMPLES)
        low, high = stats.bootstrap((items,), np.mean, confidence_level=level, **options).confidence_interval
        interval = float(low), float(high)
    return Summary(float(items.mean()), interval, float(seeds.std(ddof=1)) if len(seeds) > 1 else None)


def _t_test(difference: float, variances: list[tuple[float, int]]) -> float:
    """Two-sided, from each sample's variance and size. Unlike SciPy's tests, it allows samples that do not vary."""
    parts = np.array([variance / size for variance, size in variances])
    if parts.sum() < 1e-24:
        return 1.0 if abs(difference) < 1e-12 else 0.0
    freedom = parts.sum() ** 2 / (parts**2 / [size - 1 for _, size in variances]).sum()
    return float(2 * stats.t.sf(abs(difference) / np.sqrt(parts.sum()), freedom))


def paired_p(first: Array, second: Array) -> float | None:
    """A paired t-test over the items, after averaging the seeds. None with a single item."""
    gaps = first.mean(1) - second.mean(1)
    return _t_test(gaps.mean(), [(gaps.var(ddof=1), len(gaps))]) if len(gaps) > 1 else None


def seed_p(first: Array, second: Array) -> float | None:
    """Welch's t-test over the seeds, after averaging the items. None unless both have several seeds."""
    if min(first.shape[1], second.shape[1]) < 2:
        return None
    return _t_test(first.mean() - second.mean(), [(v.mean(0).var(ddof=1), v.shape[1]) for v in (first, second)])


def p_value(first: Array, second: Array) -> float | None:
    """The larger p of the tests that the data allow: a difference must show over items, and over seeds."""
    return max((p for p in (paired_p(first, second), seed_p(first, second)) if p is not None), default=None)


def leads(first: Array, second: Array) -> bool:
    p = p_value(first, second)
    return bool(first.mean() > second.mean() and p is not None and p < ALPHA)
