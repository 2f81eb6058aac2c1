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
LEAST_CONTRAST, MOST_GRAIN = 0.035, 0.035
RINGING = 4  # pixels
SPECK = 0.003  # of the largest piece
MATTING_MODEL = "u2net"


def _backdrop(rgb: Array) -> tuple[Array, float]:
    """A smooth background through the half of the border that fits it best, and how far that half is from it."""
    height, width = rgb.shape[:2]
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * y, x * x + y * y], -1).astype(np.float32)
    border, margin = np.ones((height, width), bool), max(1, round(BORDER * min(height, width)))
    border[margin:-margin, margin:-margin] = False
    known, colours = terms[border], rgb[border]
    gaps = np.abs(colours - np.median(colours, 0)).max(1)
    for _ in range(4):  # the object may touch the border
        near = gaps <= 2 * np.median(gaps)
        weights = np.linalg.lstsq(known[near], colours[near], None)[0]
        gaps = np.abs(colours - known @ weights).max(1)
    return terms @ weights, float(np.median(gaps))


def _without_specks(found: Array) -> Array:
    pieces, _ = ndimage.label(found, np.ones((3, 3)))
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    kept: Array = (sizes >= max(4, SPECK * sizes.max()))[pieces]
    return kept


def off_plain_background(rgb: Array, contrast: float = LEAST_CONTRAST) -> Array | None:
    """RGBA bytes, or None if the background is not plain.

    What has the background's colour is background, unless the object surrounds it and it is small or not quite
    that colour: so a handle's hole stays open, and a highlight is no hole.
    """
    backdrop, grain = _backdrop(rgb)
    if grain > MOST_GRAIN:
        return None
    distance = np.abs(rgb - backdrop).max(-1)
    solid = _without_specks(distance > max(contrast, 4 * grain))
    gaps, count = ndimage.label(ndimage.binary_fill_holes(solid) & ~solid)
    # JPEG rings beside every edge, so a gap is held against the background that is as near to the object.
    beside = ndimage.binary_dilation(solid, iterations=RINGING) & ~solid & (gaps == 0)
    usual = np.quantile(distance[beside], 0.75) if beside.any() else grain
    areas, tints = np.bincount(gaps.ravel()), ndimage.median(distance, gaps, np.arange(count + 1))
    solid |= (gaps > 0) & ((areas < 0.002 * solid.sum()) | (tints > usual + 0.006))[gaps]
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


def _boxed(rgba: Array, inside: Array, path: Path) -> Array:
    if not inside.any():
        raise ViewbenchError(f"{path}: shows no object: all of it is transparent, or background")
    cut: Array = rgba[ndimage.find_objects(inside.astype(np.uint8))[0]]
    return cut


def _cut(rgba: Array, background: Background, path: Path) -> Array:
    if min(rgba.shape[:2]) < 16:
        raise ViewbenchError(f"{path}: is too small or narrow to show an object")
    plain = None if background == "matting" else off_plain_background(to_floats(rgba[..., :3]))
    if plain is None and background == "plain":
        raise ViewbenchError(f"{path}: its background is not plain: no one colour fills half of the border")
    return _by_matting(rgba, path) if plain is None else plain


def read_cutout(path: Path, background: Background = "auto") -> Array:
    """Square RGBA bytes, in whose middle the object's box lies."""
    rgba = read_rgba(path, upright=True)
    if (shrink := LARGEST / max(rgba.shape[:2])) < 1:
        rgba = resize(rgba, max(1, round(shrink * rgba.shape[1])), max(1, round(shrink * rgba.shape[0])))
    if background != "auto" or rgba[..., 3].min() >= 128:
        rgba = _cut(_boxed(rgba, rgba[..., 3] >= 128, path), background, path)  # a screenshot may have a clear margin
    kept = _without_specks(rgba[..., 3] >= FAINT) & (rgba[..., 3].max() >= 128)
    rgba = _boxed(rgba, kept, path)
    side = max(rgba.shape[:2])
    return np.pad(rgba, [*(((side - each) // 2, (side - each + 1) // 2) for each in rgba.shape[:2]), (0, 0)])
