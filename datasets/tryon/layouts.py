"""VITON-HD's and DressCode's folders. docs/tryon.md lists what is read of each."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import list_items
from viewbench.core.images import IMAGE_SUFFIXES
from viewbench.core.seeds import unit_hash
from viewbench.datasets.tryon.photos import Product, Worn
from viewbench.datasets.tryon.preprocessing import PairFiles

Garments = Literal["worn", "product"]
Pairing = Literal["paired", "unpaired"]
MOST_FOR_VALIDATION = 0.2  # of the training people


def _stem(name: str) -> str:
    path = Path(name.replace("\\", "/"))
    return path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name


def read_list(path: Path) -> list[tuple[str, str]]:
    """Each line names a person's picture and a garment's. Returns their stems, without repeats."""
    with reading(path, "a list of pairs"):
        lines = [line.replace(",", " ").split() for line in path.read_text("utf-8-sig").splitlines()]
    for number, words in enumerate(lines, 1):
        if len(words) not in (0, 2):
            raise ViewbenchError(f"{path}: line {number} should name a person and a garment: {' '.join(words)[:80]!r}")
    if not (pairs := list(dict.fromkeys((_stem(words[0]), _stem(words[1])) for words in lines if words))):
        raise ViewbenchError(f"{path}: lists no pair")
    return pairs


class _Folders:
    """Finds a file in the first of some spellings of a folder that exists."""

    def __init__(self, parent: Path) -> None:
        self.parent, self.listed = parent, cache(lambda folder: list_items(folder, {*IMAGE_SUFFIXES, ".json"}))

    def get(self, stem: str, *spellings: str) -> Path | None:
        folder = next((self.parent / name for name in spellings if (self.parent / name).is_dir()), None)
        return folder and self.listed(folder).get(stem)

    def need(self, stem: str, *spellings: str) -> Path:
        if (found := self.get(stem, *spellings)) is None:
            raise ViewbenchError(f"{self.parent}: has no file for '{stem}' in {' or '.join(spellings)}")
        return found


class VitonSplit(_Folders):
    def worn(self, stem: str) -> Worn:
        picture, parse = self.need(stem, "image"), self.need(stem, "image-parse-v3", "image-parse")
        return Worn(picture, parse, self.need(f"{stem}_keypoints", "openpose_json", "openpose-json"))

    def product(self, stem: str) -> Product:
        return Product(self.need(stem, "cloth"), self.get(stem, "cloth-mask", "cloth_mask"))

    def truth(self, person: str, garment: str) -> Worn | None:
        if (picture := self.get(name := f"{person}+{garment}", "truth")) is None:
            return self.worn(person) if person == garment else None
        return Worn(picture, self.need(name, "truth-parse"), None)

    def pairs(self, names: list[tuple[str, str]], garments: Garments) -> list[PairFiles]:
        if garments == "worn" and (same := [person for person, garment in names if person == garment]):
            raise ViewbenchError(f"{self.parent}: a garment cut from '{same[0]}' itself would give the answer away")
        source = self.worn if garments == "worn" else self.product
        return [PairFiles(self.worn(a), source(b), self.truth(a, b)) for a, b in names]


@dataclass(frozen=True)
class VitonHd:
    root: Path
    garments: Garments

    def training(self) -> list[PairFiles]:
        """train_pairs.txt is not used: VITON-HD's pairs each person with another's garment."""
        split = VitonSplit(self.root / "train")
        if self.garments == "product":
            return split.pairs([(name, name) for name in list_items(split.parent / "image", IMAGE_SUFFIXES)], "product")
        if not (poses := self.root / "train_poses.txt").exists():
            raise ViewbenchError(f"{poses}: is missing; to train on worn garments, it pairs two photos of each outfit")
        return [PairFiles(each.person, each.garment, each.person) for each in split.pairs(read_list(poses), "worn")]

    def listed(self, name: str, pairing: Pairing) -> list[PairFiles]:
        names = read_list(self.root / f"{name}_pairs.txt")
        names = names if pairing == "unpaired" else list(dict.fromkeys((person, person) for person, _ in names))
        return VitonSplit(self.root / name).pairs(names, self.garments)


@dataclass(frozen=True)
class DressCode:
    root: Path  # of one category

    @cached_property
    def _folders(self) -> _Folders:
        return _Folders(self.root)

    def worn(self, stem: str) -> Worn:
        need, item = self._folders.need, stem.rpartition("_")[0]
        return Worn(need(stem, "images"), need(f"{item}_4", "label_maps"), need(f"{item}_2", "keypoints"), "atr")

    def product(self, stem: str) -> Product:
        return Product(self._folders.need(stem, "images"), self._folders.get(stem, "masks"))

    def _pairs(self, file: str) -> list[PairFiles]:
        return [
            PairFiles(self.worn(a), self.product(b), self.worn(a) if a[:-1] == b[:-1] else None)
            for a, b in read_list(self.root / file)
        ]

    def training(self) -> list[PairFiles]:
        pairs = self._pairs("train_pairs.txt")
        if odd := [each.id for each in pairs if each.truth is None]:
            raise ViewbenchError(f"{self.root / 'train_pairs.txt'}: pairs a person with another's garment: {odd[0]}")
        return pairs

    def listed(self, name: str, pairing: Pairing) -> list[PairFiles]:
        return self._pairs(f"{name}_pairs_{pairing}.txt")


def open_set(folder: Path, garments: Garments) -> VitonHd | DressCode:
    if (folder / "train/image").is_dir():
        return VitonHd(folder, garments)
    root = folder / "upper_body" if (folder / "upper_body").is_dir() else folder
    if not (root / "label_maps").is_dir():
        raise ViewbenchError(
            f"{folder}: is neither VITON-HD, with train/image, nor DressCode, with upper_body/label_maps"
        )
    if root.name == "lower_body" or garments == "worn":
        raise ViewbenchError(f"{folder}: of DressCode, only the product shots of upper_body or dresses can be tried on")
    return DressCode(root)


def split_pairs(source: VitonHd | DressCode, pairing: Pairing, validation: int) -> dict[str, list[PairFiles]]:
    """A set with no validation_pairs.txt gives up some training people: a name up to its last _ is a person's."""
    train, test = source.training(), source.listed("test", pairing)
    if not all(each.truth for each in test):  # a few lines that name a person's own garment stand for nothing
        test = [replace(each, truth=None) for each in test]
    if (file := source.root / "validation_pairs.txt").exists():
        if not (known := [each for each in source.listed("validation", "unpaired") if each.truth]):
            raise ViewbenchError(f"{file}: none of its pairs has a truth; without this file, training people are used")
        return {"train": train, "validation": known[:validation], "test": test}

    def person(pair: PairFiles) -> str:
        return pair.person.picture.stem.rsplit("_", 1)[0]

    people = sorted(sorted({person(each) for each in train}), key=lambda name: unit_hash("validation", name))
    if len(people) < 2:
        raise ViewbenchError(f"{source.root}: has one training person; it takes another for validation")
    held = set(people[: max(1, min(validation, int(MOST_FOR_VALIDATION * len(people))))])
    return {
        "train": [each for each in train if person(each) not in held],
        "validation": [each for each in train if person(each) in held][:validation],
        "test": test,
    }


def beside(picture: Path) -> Worn | Product | None:
    """A picture that lies in one of these sets, with the files that belong to it."""
    folder, stem = picture.absolute().parent, picture.stem
    if folder.name in ("image", "cloth") and any(folder.parent.glob("image-parse*")):
        return (
            VitonSplit(folder.parent).worn(stem) if folder.name == "image" else VitonSplit(folder.parent).product(stem)
        )
    if folder.name == "images" and (folder.parent / "label_maps").is_dir():
        return DressCode(folder.parent).worn(stem) if stem.endswith("_0") else DressCode(folder.parent).product(stem)
    return None
