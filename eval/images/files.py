"""Pictures, masks and uncertainty maps, as the metrics take them."""

from pathlib import Path

import numpy as np
from PIL import Image

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.images import IMAGE_SUFFIXES, Array, composite, read_rgba, to_bytes, to_floats
from viewbench.eval.protocols import ImageRules

SUFFIXES = IMAGE_SUFFIXES | {".npy"}


def _read_array(path: Path) -> Array:
    """height x width x channels"""
    with reading(path, "a NumPy array"):
        array: Array = np.load(path, allow_pickle=False)
        if array.dtype.kind not in "biuf":
            raise ValueError(f"it holds {array.dtype}, not real numbers")
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim == 3 and array.shape[2] not in (1, 3, 4) and array.shape[0] in (1, 3, 4):
        array = np.moveaxis(array, 0, -1)
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or not array.size:
        raise ViewbenchError(
            f"{path}: has shape {array.shape}; it should be height x width, or have 1, 3 or 4 channels"
        )
    if not np.isfinite(array).all():
        raise ViewbenchError(f"{path}: holds NaN or infinite values")
    return array


def read_picture(path: Path) -> Array:
    """Float RGBA, the way up that a viewer shows it."""
    if path.suffix.lower() != ".npy":
        return to_floats(read_rgba(path, upright=True))
    array = to_floats(_read_array(path))
    # A renderer overshoots a little. Far more means another range, such as [0, 255] or [-1, 1].
    if array.max() > 2 or array.min() < -0.25:
        raise ViewbenchError(
            f"{path}: has values from {array.min():.3g} to {array.max():.3g}; floats must lie in [0, 1]"
        )
    rgba = np.ones((*array.shape[:2], 4), np.float32)
    rgba[..., : max(3, array.shape[2])] = np.clip(array, 0, 1)
    return rgba


def flatten(rgba: Array, rules: ImageRules, mask: Array | None) -> Array:
    """Float RGB over the protocol's background, which also covers all that lies outside the mask."""
    rgb = composite(rgba, rules.background)
    if mask is not None:
        rgb[~mask] = rules.background
    return to_floats(to_bytes(rgb)) if rules.eight_bit else rgb


def read_mask(path: Path) -> Array:
    """The opaque part of a cut-out, or the bright part of a grey picture."""
    rgba = read_picture(path)
    cut_out = rgba[..., 3].min() < 1
    if not cut_out and np.ptp(rgba[..., :3], axis=-1).max() > 0.1:
        raise ViewbenchError(f"{path}: is in colour and has no transparency; a mask is black and white, or a cut-out")
    level = rgba[..., 3 if cut_out else 0]
    if not level.any():
        raise ViewbenchError(f"{path}: the mask is empty")
    mask: Array = level > level.max() / 2
    return mask


def read_uncertainty(path: Path) -> Array:
    """height x width. A map for each of R, G and B is averaged."""
    if path.suffix.lower() == ".npy":
        array = _read_array(path)
        return array[..., 0] if array.shape[2] == 1 else array[..., :3].mean(-1)
    with reading(path, "an image"), Image.open(path) as image:
        if image.mode.startswith("I;16"):
            levels: Array = np.asarray(image) / 65535
            return levels
    rgba = read_picture(path)
    if np.ptp(rgba[..., :3], axis=-1).any():
        raise ViewbenchError(f"{path}: is in colour, which has no order; save the uncertainty as .npy or in grey")
    return rgba[..., 0]
