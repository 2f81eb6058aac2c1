"""From a user's picture to the object alone, centred on a transparent square."""

from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image
from scipy import ndimage

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array, read_rgba, resize, to_bytes, to_floats

Background = Literal["auto", "plain", "matting"]
LARGEST = 1024  # a picture is shrunk to this many pixels a side
FAINT = 16  # of 255: less alpha does not count as the object
BORDER = 0.02  # of the picture's shorter side, from which the background is learned
LEAST_CONTRAST, MOST_GRAIN = 0.035, 0.06
SPECK = 0.01  # of the largest piece
MATTING_MODEL = "u2net"


def _backdrop(rgb: Array) -> tuple[Array, float]:
    """A smooth background through the picture's border, and how far nine tenths of the border are from it."""
    height, width = rgb.shape[:2]
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * y, x * x + y * y], -1).astype(np.float32)
    border, margin = np.ones((height, width), bool), max(1, round(BORDER * min(height, width)))
    border[margin:-margin, margin:-margin] = False
    known, colours = terms[border], rgb[border]
    gaps = np.abs(colours - np.median(colours, 0)).max(1)
    for _ in range(3):  # the object may touch the border
        near = gaps <= np.quantile(gaps, 0.8)
        weights = np.linalg.lstsq(known[near], colours[near], None)[0]
        gaps = np.abs(colours - known @ weights).max(1)
    return terms @ weights, float(np.quantile(gaps, 0.9))


def off_plain_background(rgb: Array) -> Array | None:
    """RGBA bytes, or None if the background is not plain.

    What has the background's colour is background, unless the object surrounds it and it is small or not quite
    that colour: so a handle's hole stays open, and a highlight is no hole.
    """
    backdrop, grain = _backdrop(rgb)
    if grain > MOST_GRAIN:
        return None
    distance, threshold = np.abs(rgb - backdrop).max(-1), max(LEAST_CONTRAST, 2.5 * grain)
    pieces, _ = ndimage.label(distance > threshold, np.ones((3, 3)))
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    solid = (sizes >= max(4, SPECK * sizes.max()))[pieces]
    gaps, count = ndimage.label(ndimage.binary_fill_holes(solid) & ~solid)
    areas, tints = np.bincount(gaps.ravel()), ndimage.median(distance, gaps, np.arange(count + 1))
    solid |= (gaps > 0) & ((areas < 0.002 * solid.sum()) | (tints > max(1.5 * grain, 0.008)))[gaps]
    # On the outline, coverage is a pixel's contrast as a share of the strongest nearby.
    edge = np.minimum(1, distance / np.maximum(ndimage.maximum_filter(distance, 5), 1e-6))
    alpha = np.where(ndimage.binary_erosion(solid, iterations=2, border_value=1), 1, edge * solid)[..., None]
    return to_bytes(np.concatenate([backdrop + (rgb - backdrop) / np.maximum(alpha, 0.1), alpha], -1))


def _by_matting(rgba: Array, path: Path) -> Array:
    if find_spec("rembg") is None:
        raise ViewbenchError(
            f"{path}: its background is not plain, or matting was asked for. "
            'Install the extra, `pip install ".[matting]"`, or give a cut-out with transparency'
        )
    import rembg

    try:
        session = rembg.new_session(MATTING_MODEL)
    except Exception as error:
        raise ViewbenchError(f"the matting model {MATTING_MODEL} cannot be downloaded or read: {error}") from error
    return np.dstack([rgba[..., :3], rembg.remove(Image.fromarray(rgba[..., :3]), session=session, only_mask=True)])


def read_cutout(path: Path, background: Background = "auto") -> Array:
    """Square RGBA bytes, in whose middle the object's box lies."""
    rgba = read_rgba(path, upright=True)
    if (shrink := LARGEST / max(rgba.shape[:2])) < 1:
        rgba = resize(rgba, max(1, round(shrink * rgba.shape[1])), max(1, round(shrink * rgba.shape[0])))
    if min(rgba.shape[:2]) < 16:
        raise ViewbenchError(f"{path}: is too small or narrow to show an object")
    if background != "auto" or (rgba[..., 3] < 128).mean() < 0.01:  # round corners do not make a cut-out
        plain = None if background == "matting" else off_plain_background(to_floats(rgba[..., :3]))
        if plain is None and background == "plain":
            raise ViewbenchError(f"{path}: its background is not plain: the border has more than one colour")
        rgba = _by_matting(rgba, path) if plain is None else plain
    if rgba[..., 3].max() < 128:
        raise ViewbenchError(f"{path}: shows no object: all of it is transparent, or background")
    found = np.argwhere(rgba[..., 3] >= FAINT)
    (top, left), (bottom, right) = found.min(0), found.max(0) + 1
    side = max(bottom - top, right - left)
    margins = [((side - each) // 2, (side - each + 1) // 2) for each in (bottom - top, right - left)]
    return np.pad(rgba[top:bottom, left:right], [*margins, (0, 0)])
