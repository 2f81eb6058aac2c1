"""Sheets: each domain's views side by side in two rows, which is how the enhancer sees them."""

from collections.abc import Sequence

import numpy as np

from viewbench.core.images import Array
from viewbench.geometry.cameras import VIEWS


def to_sheets(pictures: Array, views: Sequence[str], least: int) -> Array:
    """From domain x view x size x size x RGB floats, padded with white to `least` pixels a side."""
    domains, _, size = pictures.shape[:3]
    grid = pictures[:, [VIEWS.index(view) for view in views]].reshape(domains, 2, -1, size, size, 3)
    sheets = grid.transpose(0, 1, 3, 2, 4, 5).reshape(domains, 2 * size, -1, 3)
    margins = [(0, max(0, least - side)) for side in sheets.shape[1:3]]
    return np.pad(sheets, [(0, 0), *margins, (0, 0)], constant_values=1)


def from_sheets(sheets: Array, views: Sequence[str], pictures: Array) -> Array:
    """A copy of `pictures`, with those views replaced."""
    domains, _, size = pictures.shape[:3]
    grid = sheets[:, : 2 * size, : len(views) // 2 * size].reshape(domains, 2, size, -1, size, 3)
    replaced = pictures.copy()
    replaced[:, [VIEWS.index(view) for view in views]] = grid.transpose(0, 1, 3, 2, 4, 5).reshape(
        domains, -1, size, size, 3
    )
    return replaced
