"""Spoil true views in known ways, to see what a mesher makes of them."""

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt
from scipy.ndimage import gaussian_filter, shift

from viewbench.core.images import to_bytes
from viewbench.core.settings import Settings
from viewbench.datasets.sixview import NORMALS, SixViews


class Corruption(Settings):
    normal_degrees: float = Field(10, ge=0, le=45)
    noise_pixels: NonNegativeFloat = 0
    shift_pixels: NonNegativeInt = 3


def corrupt(views: SixViews, corruption: Corruption, random: np.random.Generator) -> SixViews:
    """Turn each normal by `normal_degrees` on average. Shift one view, drawn by lot, along one of the four ways."""
    normals, pixels = views.normals, views.pixels.copy()
    noise = gaussian_filter(random.normal(size=normals.shape), corruption.noise_pixels, axes=(1, 2))
    noise -= normals * (noise * normals).sum(-1, keepdims=True)
    lengths = np.linalg.norm(noise, axis=-1, keepdims=True)
    angles = lengths * np.radians(corruption.normal_degrees) / lengths.mean()
    pixels[NORMALS, ..., :3] = to_bytes((normals * np.cos(angles) + noise / lengths * np.sin(angles) + 1) / 2)
    view, way = random.integers(pixels.shape[1]), np.zeros(4)
    way[random.integers(1, 3)] = random.choice([-1, 1]) * corruption.shift_pixels
    pixels[:, view] = shift(pixels[:, view], way, order=0)
    return SixViews(pixels, views.camera)
