"""Image files. In memory an image is height x width x channels: bytes, or floats in [0, 1]."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import atomic

Array = NDArray[Any]

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff"})
MAX_PIXELS = 80_000_000


def read_rgba(path: Path, upright: bool = False) -> Array:
    """RGBA bytes; 16-bit files keep their high byte. Only `upright` applies an EXIF rotation: poses ignore it."""
    with reading(path, "an image"), Image.open(path) as image:
        if image.width * image.height > MAX_PIXELS:
            raise ViewbenchError(f"{path}: {image.width} x {image.height} is over the limit of {MAX_PIXELS:,} pixels")
        if image.mode in ("F", "I"):
            raise ViewbenchError(f"{path}: has 32-bit samples, whose range is unknown; save it with 8 or 16 bits")
        if upright:
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):  # Pillow's own conversion clips these
            return np.array(Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGBA"))
        return np.array(image.convert("RGBA"))


def write_image(path: Path, pixels: Array) -> None:
    with atomic(path) as scratch:
        Image.fromarray(to_bytes(pixels) if pixels.dtype.kind == "f" else pixels).save(scratch)


def to_bytes(pixels: Array) -> Array:
    rounded: Array = np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)
    return rounded


def to_floats(pixels: Array) -> Array:
    return pixels.astype(np.float32) / np.float32(255) if pixels.dtype == np.uint8 else pixels


def composite(rgba: Array, background: float = 1.0) -> Array:
    """Float RGB: the picture over a grey level."""
    pixels = to_floats(rgba)
    rgb: Array = pixels[..., :3] * pixels[..., 3:] + np.float32(background) * (1 - pixels[..., 3:])
    return rgb


def resize(pixels: Array, width: int, height: int) -> Array:
    """Resize bytes with an antialiasing bicubic filter. Pillow weighs colours by their alpha."""
    return np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


def tile(rows: list[list[Array]]) -> Array:
    """Lay out pictures of one size in a grid."""
    return np.concatenate([np.concatenate(row, axis=1) for row in rows], axis=0)
