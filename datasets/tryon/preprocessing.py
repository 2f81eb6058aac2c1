"""What a try-on model is given: the person without the garment, the garment alone, and both poses, on squares."""

from dataclasses import dataclass

import cv2
import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array, resize
from viewbench.datasets.tryon.keypoints import ARMS, fitted_pose, with_hips
from viewbench.datasets.tryon.photos import ARM_LABELS, Photo, Product, Worn

GREY = 128
RIM = 1 / 200  # of the photo's longer side: so far may a garment's colour reach beyond its label
BOX_STEP = 1 / 16  # the box is rounded outwards to this, so that it does not measure the old sleeves
HAND = 0.7  # its reach, in forearms


def _hands(photo: Photo) -> Array:
    """Parsers have no label for hands: they are the arm's pixels just beyond a wrist."""
    hands = np.zeros(photo.parse.shape, bool)
    for label, (_, elbow, wrist) in zip(ARM_LABELS, photo.pose[np.array(ARMS)], strict=True):
        if wrist[2] and elbow[2]:
            rows, columns = np.nonzero(photo.parse == label)
            forearm, offsets = wrist[:2] - elbow[:2], np.column_stack([columns, rows]) + 0.5 - wrist[:2]
            reach = max(HAND * float(np.linalg.norm(forearm)), 0.06 * max(hands.shape))
            beyond = (offsets @ forearm >= 0) & (np.linalg.norm(offsets, axis=1) <= reach)
            hands[rows[beyond], columns[beyond]] = True
    return hands


def kept_pixels(photo: Photo) -> Array:
    """All outside the person's box; and inside it the head, the hands and the lower body."""
    side = max(photo.parse.shape)
    rim, step = int(np.ceil(RIM * side)), int(np.ceil(BOX_STEP * side))
    near_garment = cv2.dilate(photo.garment.astype(np.uint8), np.ones((2 * rim + 1,) * 2, np.uint8)) > 0
    left, top, width, height = cv2.boundingRect(((photo.parse > 0) | near_garment).astype(np.uint8))
    rows, columns = (slice(a // step * step, -(-(a + n) // step) * step) for a, n in ((top, height), (left, width)))
    kept = np.ones(photo.parse.shape, bool)
    kept[rows, columns] = False
    kept |= (np.isin(photo.parse, photo.labels.kept) | _hands(photo)) & ~near_garment
    return kept


def only(rgb: Array, mask: Array) -> Array:
    return np.where(mask[..., None], rgb, np.uint8(GREY))


@dataclass(frozen=True)
class Square:
    """A photo's shorter side is padded, with its border or a grey level, so that nothing of it is lost."""

    height: int
    width: int

    @property
    def side(self) -> int:
        return max(self.height, self.width)

    @property
    def corner(self) -> tuple[int, int]:
        return (self.side - self.width) // 2, (self.side - self.height) // 2

    def picture(self, rgb: Array, size: int, fill: int | None = None) -> Array:
        left, top = self.corner
        margins = top, self.side - self.height - top, left, self.side - self.width - left
        border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
        return resize(cv2.copyMakeBorder(rgb, *margins, border, value=(fill or 0,) * 3), size, size)

    def pose(self, pose: Array) -> Array:
        placed: Array = np.column_stack([(pose[:, :2] + self.corner) / self.side, pose[:, 2]]) * pose[:, 2:]
        return placed.astype(np.float32)

    def undo(self, picture: Array) -> Array:
        """The photo's part of a square picture."""
        scale = len(picture) / self.side
        left, top, width, height = (round(each * scale) for each in (*self.corner, self.width, self.height))
        return picture[top : top + max(1, height), left : left + max(1, width)]


@dataclass(frozen=True, eq=False)
class Pair:
    """Square pictures of bytes, by name: `person`, `agnostic`, `garment`, and `truth` where it is known.

    Each has a grey `<name>_mask`: of the garment, or for `agnostic` of what it kept.
    """

    pictures: dict[str, Array]
    poses: Array  # the person's and the garment's, in [0, 1]


def prepare(person: Photo, garment: Photo, truth: Photo | None, size: int) -> Pair:
    """Blanking comes before any resizing, which would smear the old garment into what is kept."""
    kept = kept_pixels(person)
    sources = {
        "person": (person.rgb, person.garment),
        "agnostic": (only(person.rgb, kept), kept),
        "garment": (only(garment.rgb, garment.garment), garment.garment),
    } | ({} if truth is None else {"truth": (truth.rgb, truth.garment)})
    pictures: dict[str, Array] = {}
    for name, (rgb, mask) in sources.items():
        square = Square(*mask.shape)
        pictures[name] = square.picture(rgb, size, GREY if name == "garment" else None)
        pictures[f"{name}_mask"] = square.picture(mask * np.uint8(255), size, 0)
    source = garment.pose if garment.pose.any() else fitted_pose(garment.garment)
    poses = [
        Square(*each.parse.shape).pose(with_hips(pose)) for each, pose in ((person, person.pose), (garment, source))
    ]
    return Pair(pictures, np.stack(poses))


@dataclass(frozen=True)
class PairFiles:
    person: Worn
    garment: Worn | Product
    truth: Worn | None = None

    @property
    def id(self) -> str:
        return f"{self.person.picture.stem}+{self.garment.picture.stem}"

    def read(self, size: int) -> Pair:
        person, garment = self.person.read(), self.garment.read()
        if not garment.garment.any():
            raise ViewbenchError(f"{self.garment.picture}: its mask or parse map shows no upper garment")
        truth = None if self.truth is None else person if self.truth == self.person else self.truth.read()
        return prepare(person, garment, truth, size)
