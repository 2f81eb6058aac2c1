"""Generated garments: a cut, and a fabric that is a pattern or a photo."""

import colorsys
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from viewbench.core.images import Array, composite, read_rgba, resize, to_bytes, to_floats

PATTERNS = ("stripes", "checks", "dots", "blocks", "emblem")
PHOTO_MIDDLE = 0.6  # of a photo's shorter side: the part that becomes fabric


@dataclass(frozen=True, eq=False)
class Garment:
    fabric: Array  # square, float RGB. It goes round the front of the torso, from the shoulders to the waist
    sleeve_colour: Array | None  # None for sleeves of the fabric
    sleeve: float  # 1 reaches the elbow, and 2 the wrist
    neckline: float  # its depth, in torsos
    pointed: bool


def _colours(random: np.random.Generator) -> Array:
    while True:
        colours = np.array([colorsys.hsv_to_rgb(*each) for each in random.uniform((0, 0, 0.2), 1, (3, 3))], np.float32)
        if np.linalg.norm(colours[0] - colours[1:], axis=1).min() > 0.4:
            return colours


def _pattern(random: np.random.Generator, colours: Array, size: int) -> Array:
    y, x = (np.indices((2 * size, 2 * size), np.float32) + 0.5) / (2 * size) - 0.5
    angle, period = random.choice([0, 0, np.pi / 2, random.uniform(0, np.pi)]), random.uniform(0.22, 0.5)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    u, v = (each / period + random.random() for each in (along, across))
    match random.choice(PATTERNS):
        case "stripes":
            index = (v % 1 < random.uniform(0.3, 0.6)) * (1 + (random.random() < 0.4) * (np.floor(v) % 2))
        case "checks":
            index = (u % 1 < 0.5).astype(int) + (v % 1 < 0.5)
        case "dots":
            index = np.hypot(u % 1 - 0.5, v % 1 - 0.5) < random.uniform(0.25, 0.38)
        case "blocks":
            index = np.digitize(across, np.sort(random.uniform(-0.3, 0.3, 2)))
        case _:
            index = (np.hypot(x, y + 0.02) < random.uniform(0, 0.34)).astype(np.uint8) * np.uint8(2)
            letter, corner = chr(ord("A") + int(random.integers(26))), (int(0.68 * size), int(1.3 * size))
            glyph = np.zeros_like(index)
            cv2.putText(glyph, letter, corner, cv2.FONT_HERSHEY_SIMPLEX, size / 32, 255, max(1, size // 7))
            index[glyph > 127] = 1
    return np.asarray(cv2.resize(colours[index.astype(int)], (size, size), interpolation=cv2.INTER_AREA))


def _from_photo(path: Path, size: int) -> Array:
    rgb = to_bytes(composite(read_rgba(path, upright=True)))
    side = max(1, round(PHOTO_MIDDLE * min(rgb.shape[:2])))
    top, left = ((each - side) // 2 for each in rgb.shape[:2])
    return to_floats(resize(rgb[top : top + side, left : left + side], size, size))


def make_garment(random: np.random.Generator, size: int, photo: Path | None = None) -> Garment:
    """For figures of `size` pixels."""
    colours, size = _colours(random), max(8, size // 2)
    fabric = _pattern(random, colours, size) if photo is None else _from_photo(photo, size)
    plain = colours[int(random.integers(2))] if photo is None and random.random() < 0.4 else None
    sleeve = float(random.choice([random.uniform(0.35, 0.85), random.uniform(1.3, 1.9)]))
    return Garment(fabric, plain, sleeve, random.uniform(0.06, 0.24), bool(random.random() < 0.5))
