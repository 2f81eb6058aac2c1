"""A person's photo with its parse map and pose, and a product shot with its mask."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.images import Array, composite, read_rgba, to_bytes, to_floats
from viewbench.datasets.cutouts import LEAST_CONTRAST, off_plain_background
from viewbench.datasets.tryon.keypoints import JOINTS, read_pose

Parser = Literal["viton-hd", "atr"]
ARM_LABELS = 15, 14  # the right and the left, in both
CONTRASTS = LEAST_CONTRAST, 0.008  # the second finds a white garment on white
LEAST_SHARE = 0.08  # of a product shot: less is only its print


@dataclass(frozen=True)
class Labels:
    count: int
    garment: tuple[int, ...]
    kept: tuple[int, ...]  # the head, gloves and the lower body. The neck would show the old neckline


LABELS: dict[Parser, Labels] = {
    "viton-hd": Labels(20, (5, 6, 7), (1, 2, 3, 4, 13, 8, 9, 12, 16, 17, 18, 19)),
    "atr": Labels(18, (4, 7), (1, 2, 3, 11, 5, 6, 8, 9, 10, 12, 13)),
}


@dataclass(frozen=True, eq=False)
class Photo:
    rgb: Array  # bytes
    parse: Array
    pose: Array  # in pixels
    labels: Labels = LABELS["viton-hd"]

    @property
    def garment(self) -> Array:
        return np.isin(self.parse, self.labels.garment)


def _read_rgb(path: Path) -> tuple[Array, Array]:
    """Over white, and the alpha."""
    rgba = read_rgba(path, upright=True)
    return rgba[..., :3] if rgba[..., 3].min() == 255 else to_bytes(composite(rgba)), rgba[..., 3]


def _fitted(values: Array, path: Path, photo: Path, rgb: Array) -> Array:
    """Parsers often work at a lower resolution."""
    (height, width), (own_height, own_width) = rgb.shape[:2], values.shape
    if abs(own_width / own_height * height / width - 1) > 0.02:
        raise ViewbenchError(f"{path}: is {own_width} x {own_height}, another shape than {photo}, {width} x {height}")
    return np.array(Image.fromarray(values).resize((width, height), Image.Resampling.NEAREST))


def _read_parse(path: Path, parser: Parser) -> Array:
    """A palette's indices are the labels, and its colours mean nothing."""
    rgb = read_rgba(path)[..., :3]
    with reading(path, "a parse map"), Image.open(path) as image:
        if image.mode != "P" and np.ptp(rgb, axis=-1).any():
            raise ViewbenchError(f"{path}: holds colours; a parse map holds labels, as a palette or grey PNG")
        labels = np.array(image) if image.mode in ("P", "I;16") else rgb[..., 0]
    if labels.max() >= (count := LABELS[parser].count):
        raise ViewbenchError(f"{path}: has the label {labels.max()}, and those of {parser} end at {count - 1}")
    if not labels.any():
        raise ViewbenchError(f"{path}: shows no person: all of it is background")
    return labels.astype(np.uint8)


@dataclass(frozen=True)
class Worn:
    picture: Path
    parse: Path
    pose: Path | None
    parser: Parser = "viton-hd"

    def read(self) -> Photo:
        rgb, _ = _read_rgb(self.picture)
        parse = _fitted(_read_parse(self.parse, self.parser), self.parse, self.picture, rgb)
        pose = read_pose(self.pose, *rgb.shape[1::-1]) if self.pose else np.zeros((JOINTS, 3), np.float32)
        left, top, width, height = cv2.boundingRect(parse)
        offsets = np.abs((pose[pose[:, 2] > 0, :2] - (left, top)) / (width, height) - 0.5)
        if 2 * (offsets.max(1) > 0.55).sum() > len(offsets):
            raise ViewbenchError(
                f"{self.pose}: its joints do not lie on the person of {self.parse}; is it of another size?"
            )
        return Photo(rgb, parse, pose, LABELS[self.parser])


@dataclass(frozen=True)
class Product:
    """A flat shot. Without a mask, its transparency or its plain background gives one."""

    picture: Path
    mask: Path | None = None

    def read(self) -> Photo:
        rgb, level = _read_rgb(self.picture)
        if self.mask is not None:
            level = _fitted(to_bytes(composite(read_rgba(self.mask), 0)).max(-1), self.mask, self.picture, rgb)
        elif level.min() >= 128:
            cuts = (off_plain_background(to_floats(rgb), contrast) for contrast in CONTRASTS)
            if (
                cut := next((c for c in cuts if c is not None and (c[..., 3] > 127).mean() > LEAST_SHARE), None)
            ) is None:
                raise ViewbenchError(f"{self.picture}: does not stand out from a plain background, so it needs a mask")
            level = cut[..., 3]
        parse = (level > level.max() // 2) * np.uint8(LABELS["viton-hd"].garment[0])
        return Photo(rgb, parse, np.zeros((JOINTS, 3), np.float32))
