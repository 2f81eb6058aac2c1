"""A generated set in VITON-HD's layout. No person or garment is in two of its splits."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import Field, PositiveInt

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import list_items, write_text
from viewbench.core.images import IMAGE_SUFFIXES, Array
from viewbench.core.seeds import rng, unit_hash
from viewbench.core.settings import Settings
from viewbench.datasets.tryon.figures import Person, Pose, draw
from viewbench.datasets.tryon.garments import Garment, make_garment
from viewbench.datasets.tryon.keypoints import IN_BODY_25
from viewbench.datasets.tryon.photos import Photo

PALETTE = rng("palette").integers(256, size=60).tolist()


class Figures(Settings):
    train: PositiveInt = 1500
    validation: int = Field(12, ge=2)
    test: int = Field(50, ge=2)
    swaps: PositiveInt = 2
    photos: str | None = Field(None, min_length=1)
    seed: int = Field(0, ge=0)


def _save(pixels: Array, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(pixels)
    if path.suffix == ".png":
        image.putpalette(PALETTE)
    image.save(path, quality=97, subsampling=0)


@dataclass(frozen=True)
class GeneratedSet:
    """An outfit is a person and a garment. Those for training are shown in two poses, and the others in one."""

    settings: Figures
    size: int
    root: Path

    @property
    def counts(self) -> dict[str, int]:
        return {"test": self.settings.test, "validation": self.settings.validation, "train": self.settings.train}

    @cached_property
    def _photos(self) -> dict[str, list[Path]]:
        if self.settings.photos is None:
            return {}
        files = list_items(folder := Path(self.settings.photos).expanduser(), IMAGE_SUFFIXES)
        order = [files[name] for name in sorted(files, key=lambda name: unit_hash("fabric", name))]
        if len(order) <= (held := (test := self.settings.test) + self.settings.validation):
            raise ViewbenchError(f"{folder}: holds {len(order)} photos, and the unseen garments alone take {held}")
        return {"test": order[:test], "validation": order[test:held], "train": order[held:]}

    def _garment(self, split: str, index: int) -> Garment:
        photo = photos[index % len(photos)] if (photos := self._photos.get(split)) else None
        return make_garment(rng(self.settings.seed, "garment", split, index), self.size, photo)

    def _draw(self, split: str, index: int, shot: int | None, garment: Garment) -> Photo:
        pose = Pose() if shot is None else Pose.drawn(rng(self.settings.seed, "pose", split, index, shot))
        return draw(Person.drawn(rng(self.settings.seed, "person", split, index)), pose, garment, self.size)

    def _swaps(self, split: str, index: int) -> list[int]:
        """The garments that a person tries on."""
        count = self.counts[split]
        return [(index + step) % count for step in range(1, min(count, self.settings.swaps + 1))]

    def _name(self, split: str, index: int, shot: int = 0) -> str:
        before = {"test": 0, "validation": self.settings.test, "train": self.settings.test + self.settings.validation}
        return f"{before[split] + index:05d}_{shot:02d}"

    def write_outfits(self, split: str, indices: range) -> None:
        folder = self.root / split
        (folder / "openpose_json").mkdir(parents=True, exist_ok=True)
        for index in indices:
            flat = self._draw(split, index, None, garment := self._garment(split, index))
            for shot in range(2 if split == "train" else 1):
                photo = self._draw(split, index, shot, garment)
                name = self._name(split, index, shot)
                joints = np.zeros((25, 3))
                joints[IN_BODY_25] = photo.pose
                record = {"version": 1.3, "people": [{"pose_keypoints_2d": joints.round(2).ravel().tolist()}]}
                (folder / f"openpose_json/{name}_keypoints.json").write_text(json.dumps(record))
                _save(photo.rgb, folder / f"image/{name}.jpg")
                _save(photo.parse, folder / f"image-parse-v3/{name}.png")
                _save(np.where(flat.garment[..., None], flat.rgb, np.uint8(255)), folder / f"cloth/{name}.jpg")
                _save(flat.garment * np.uint8(255), folder / f"cloth-mask/{name}.jpg")
            for other in [] if split == "train" else self._swaps(split, index):
                truth = self._draw(split, index, 0, self._garment(split, other))
                name = f"{self._name(split, index)}+{self._name(split, other)}"
                _save(truth.rgb, folder / f"truth/{name}.jpg")
                _save(truth.parse, folder / f"truth-parse/{name}.png")

    def write_lists(self) -> None:
        def write(file: str, split: str, pairs: list[tuple[int, int, int, int]]) -> None:
            lines = [f"{self._name(split, a, b)}.jpg {self._name(split, c, d)}.jpg\n" for a, b, c, d in pairs]
            write_text(self.root / file, "".join(lines))

        for file in ("train_pairs.txt", "train_poses.txt"):
            write(file, "train", [(i, shot, i, 1 - shot) for i in range(self.settings.train) for shot in (0, 1)])
        for split in ("validation", "test"):
            swaps = [(i, 0, other, 0) for i in range(self.counts[split]) for other in self._swaps(split, i)]
            write(f"{split}_pairs.txt", split, swaps)

    def write(self) -> None:
        for split, count in self.counts.items():
            self.write_outfits(split, range(count))
        self.write_lists()
