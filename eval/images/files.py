"""Pictures, masks and uncertainty maps, as the metrics take them."""

from pathlib import Path

import numpy as np
from PIL import Image

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.images import IMAGE_SUFFIXES, MAX_PIXELS, Array, composite, read_rgba, to_bytes, to_floats
from viewbench.eval.protocols import ImageRules

SUFFIXES = IMAGE_SUFFIXES | {".npy"}


def _decode(path: Path) -> Array:
    if path.suffix.lower() == ".npy":
        with reading(path, "a NumPy array"):
            array: Array = np.load(path, allow_pickle=False)
            if array.dtype.kind not in "biuf":
                raise ValueError(f"it holds {array.dtype}, not real numbers")
        first = array.ndim == 3 and array.shape[2] not in (1, 3, 4) and array.shape[0] in (1, 3, 4)
        return np.moveaxis(array, 0, -1) if first else array
    with reading(path, "an image"), Image.open(path) as image:
        deep = image.mode in ("F", "I") or any(";16" in str(tile.args) for tile in image.tile)
        if not deep or image.width * image.height > MAX_PIXELS:
            return read_rgba(path, upright=True)
        import cv2  # Pillow keeps only the high byte of 16-bit colour

        if (decoded := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
            raise ValueError("it is damaged")
        return decoded if decoded.ndim == 2 else decoded[..., [2, 1, 0, 3][: decoded.shape[2]]]


def _read(path: Path) -> tuple[Array, Array | None, bool]:
    """Height x width x 1 or 3 channels; the alpha; and whether it was stored as floats. Bytes and words span [0, 1]."""
    stored = _decode(path)
    array = stored[..., None] if stored.ndim == 2 else stored
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or not array.size:
        raise ViewbenchError(
            f"{path}: has shape {stored.shape}; it should be height x width, or have 1, 3 or 4 channels"
        )
    if not np.isfinite(array).all():
        raise ViewbenchError(f"{path}: holds NaN or infinite values")
    if array.dtype in (np.uint8, np.uint16):
        array = array / np.float32(np.iinfo(array.dtype).max)
    return array[..., :3], array[..., 3] if array.shape[2] == 4 else None, stored.dtype.kind == "f"


def read_picture(path: Path) -> Array:
    """Float RGBA, the way up that a viewer shows it."""
    colour, alpha, _ = _read(path)
    rgba = np.empty((*colour.shape[:2], 4), np.float32)
    rgba[..., :3], rgba[..., 3] = colour, 1 if alpha is None else alpha
    # A renderer overshoots a little. Far more means another range, such as [0, 255] or [-1, 1].
    if rgba.max() > 2 or rgba.min() < -0.25:
        found = f"has values from {colour.min():.3g} to {colour.max():.3g}"
        raise ViewbenchError(f"{path}: {found}; save it as uint8, or as floats in [0, 1]")
    return rgba.clip(0, 1, rgba)


def flatten(rgba: Array, rules: ImageRules, mask: Array | None) -> Array:
    """Float RGB over the protocol's background, which also covers all that lies outside the mask."""
    rgb = composite(rgba, rules.background)
    if mask is not None:
        rgb[~mask] = rules.background
    return to_floats(to_bytes(rgb)) if rules.eight_bit else rgb


def read_mask(path: Path) -> Array:
    """The opaque part of a cut-out, or the bright part of a grey picture."""
    colour, level, _ = _read(path)
    if level is None or level.min() >= 0.5:
        if np.ptp(colour.astype(np.float32), axis=-1).max() > 0.1:
            raise ViewbenchError(f"{path}: is in colour and has no transparency; a mask is grey, or a cut-out")
        level = colour[..., 0]
    if not level.max() > 0:
        raise ViewbenchError(f"{path}: the mask is empty")
    mask: Array = level > level.max() / 2
    return mask


def read_uncertainty(path: Path) -> tuple[Array, bool]:
    """Height x width, and whether it was stored as floats. Floats for each of R, G and B are averaged."""
    values, _, floats = _read(path)
    if not floats and (values != values[..., :1]).any():
        raise ViewbenchError(f"{path}: is in colour, which has no order; save the uncertainty as floats or in grey")
    return (values.mean(-1) if floats and values.shape[2] > 1 else values[..., 0]), floats
