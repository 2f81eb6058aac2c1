"""Six-view renderings in bulk: an index of them, and the few archives that hold a large set's many files."""

import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Literal, get_args

from viewbench.core.errors import reading
from viewbench.core.files import atomic, digest, read_record, write_record
from viewbench.core.progress import progress
from viewbench.datasets.framing import Framing
from viewbench.datasets.sixview import SixViews
from viewbench.geometry.cameras import CameraType

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
INDEX, MESH = "index.json", "mesh.glb"


def _members(archive: zipfile.ZipFile) -> dict[str, list[str]]:
    """By folder."""
    found = defaultdict(list)
    for name in archive.namelist():
        found[name.rpartition("/")[0]].append(name)
    return dict(found)


@dataclass(frozen=True)
class Rendering:
    id: str  # of the object, which may have several renderings
    split: Split
    camera: CameraType
    key: str  # a hash that changes when its files do
    folder: str
    archive: str | None = None  # the zip file that `folder` lies in
    suffix: str = ".png"
    own_frames: bool = False  # whether each view's normals are in its own camera's frame
    zoom: float = 1.0  # brings its pictures to the rig's scale

    @contextmanager
    def files(self) -> Iterator[Path]:
        """Its folder, to read from."""
        if self.archive is None:
            yield Path(self.folder)
            return
        with tempfile.TemporaryDirectory() as scratch:
            with reading(Path(self.archive), "an archive of renders"), zipfile.ZipFile(self.archive) as archive:
                for name in _members(archive)[self.folder]:
                    Path(scratch, Path(name).name).write_bytes(archive.read(name))
            yield Path(scratch)

    def views(self) -> SixViews:
        with self.files() as folder:
            views = SixViews.read(folder, self.camera, self.suffix)
        return Framing(self.zoom).apply(views.from_own_frames() if self.own_frames else views, views.size)

    def copy_mesh(self, target: Path) -> bool:
        """Returns whether it has one."""
        with self.files() as folder:
            if found := (folder / MESH).is_file():
                with atomic(target) as scratch:
                    scratch.write_bytes((folder / MESH).read_bytes())
        return found


def write_index(folder: Path, dataset: str, renderings: Iterable[Rendering]) -> None:
    write_record(folder / INDEX, "renderings", {"dataset": dataset, "renderings": [*map(asdict, renderings)]})


def read_index(folder: Path) -> tuple[str, list[Rendering]]:
    """The data set's name, and its renderings. Relative paths start from the workspace."""
    with reading(folder / INDEX, "an index of renders"):
        record = read_record(folder / INDEX, "renderings")
        return record["dataset"], [Rendering(**fields) for fields in record["renderings"]]


def of_split(renderings: Iterable[Rendering], split: Split) -> list[Rendering]:
    return [each for each in renderings if each.split == split]


def first_of_each(renderings: Iterable[Rendering]) -> dict[str, Rendering]:
    found: dict[str, Rendering] = {}
    for each in renderings:
        found.setdefault(each.id, each)
    return found


def shelve(rendering: Rendering, folder: Path) -> Rendering:
    """Give a rendering its place. The id alone picks one of 256 archives, so new objects change few of them."""
    archive = folder / f"{digest(rendering.id)[:2]}.zip"
    return replace(rendering, archive=archive.as_posix(), folder=f"{rendering.id}/{rendering.key[:16]}")


def write_archive(path: Path, files: Iterable[tuple[str, bytes]]) -> None:
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, data in files:
            archive.writestr(zipfile.ZipInfo(name), data)  # with no date, so that the bytes repeat


def archived(folder: Path) -> dict[str, set[str]]:
    """The folders in each archive. A damaged archive counts as empty, and is made again."""
    found = defaultdict(set)
    for path in filter(zipfile.is_zipfile, folder.glob("??.zip")):
        with zipfile.ZipFile(path) as archive:
            found[path.as_posix()] = set(_members(archive))
    return found


def _files_from(sources: Iterable[tuple[str, Path]]) -> Iterator[tuple[str, bytes]]:
    """The files of each folder, from the archive that is named with it."""
    for path, folders in groupby(sources, itemgetter(1)):
        with reading(path, "an archive of renders"), zipfile.ZipFile(path) as archive:
            members = _members(archive)
            yield from ((name, archive.read(name)) for folder, _ in folders for name in members[folder])


def single_archive(folder: Path, member: str) -> Path:
    """Where a rendering waits outside the large archives."""
    return folder / f"{Path(member).name}.zip"


def update_archives(folder: Path, wanted: Iterable[Rendering], spare: Path) -> int:
    """Make the archives hold the wanted renderings alone, by moving single ones from `spare` and to it.

    Returns how many were moved out.
    """
    before, groups, moved = archived(folder), defaultdict(set), 0
    for each in wanted:
        groups[each.archive or ""].add(each.folder)
    for name in progress(sorted({*before, *groups}), "archiving"):
        path, held, members = Path(name), before[name], groups[name]
        for member in held - members:
            write_archive(single_archive(spare, member), _files_from([(member, path)]))
            moved += 1
        if members and members != held:
            new = {member: single_archive(spare, member) for member in members - held}
            write_archive(path, _files_from((member, new.get(member, path)) for member in sorted(members)))
            for file in new.values():
                file.unlink()
    for file in [*folder.glob("??.zip"), *folder.glob(".partial-*")]:
        if not groups[file.as_posix()]:
            file.unlink()
    return moved
