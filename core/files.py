"""Atomic writes, content hashes, versioned records, and the ids of the files under a folder."""

import csv
import hashlib
import json
import os
import shutil
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from viewbench.core.errors import ViewbenchError, reading


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path. The file or folder made there takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    remove(scratch)
    scratch.touch()
    usual = scratch.stat().st_mode
    scratch.unlink()
    try:
        yield scratch
        for file in scratch.rglob("*.safetensors") if scratch.is_dir() else [scratch] * (path.suffix == ".safetensors"):
            if file.stat().st_nlink == 1:  # the library ignores the umask, and would lock colleagues out
                file.chmod(usual)
        if scratch.is_dir():
            remove(path)
        scratch.replace(path)
    finally:
        remove(scratch)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    with atomic(path) as scratch:
        scratch.mkdir()
        yield scratch


def copy_into(source: Path, target: Path) -> None:
    """Copy the visible files under a folder, leaving what else `target` holds."""
    for file in visible_files(source):
        (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def link_tree(source: Path, target: Path) -> None:
    """Copy a file or folder that nobody will change in place, by hard links where the file system has them."""

    def link(old: str | Path, new: str | Path) -> None:
        try:
            os.link(old, new)
        except OSError:
            shutil.copyfile(old, new)

    with atomic(target) as scratch:
        if source.is_dir():
            shutil.copytree(source, scratch, copy_function=link)
        else:
            link(source, scratch)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([inert(value) for value in row] for row in (header, *rows))


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    with reading(path, "JSON"):
        return json.loads(path.read_bytes())


def make_record(kind: str, fields: Mapping[str, object], version: int = 1) -> dict[str, object]:
    return {"format": f"viewbench.{kind}", "version": version, **fields}


def write_record(path: Path, kind: str, fields: Mapping[str, object], version: int = 1) -> None:
    """Write a JSON file that says what it is."""
    write_json(path, make_record(kind, fields, version))


def read_record(path: Path, kind: str, version: int = 1) -> dict[str, Any]:
    return check_record(read_json(path), path, kind, version)


def check_record(record: object, path: Path, kind: str, version: int = 1) -> dict[str, Any]:
    """The fields of a record that was read from `path`."""
    if not isinstance(record, dict) or record.pop("format", None) != f"viewbench.{kind}":
        raise ViewbenchError(f"{path}: not a viewbench {kind} file")
    if (found := record.pop("version", None)) != version:
        raise ViewbenchError(f"{path}: has format version {found}, and this release reads {version}; upgrade viewbench")
    return record


def digest(*values: object) -> str:
    """The SHA-256 of JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(path: Path) -> str:
    """Changes when the file does, and costs no reading. A copy has another."""
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}"


def tree_digest(path: Path) -> str:
    """The hash of a file, or of the names and contents of the files under a folder."""
    if path.is_file():
        return file_digest(path)
    return digest([(file.relative_to(path).as_posix(), file_digest(file)) for file in visible_files(path)])


def tree_stamp(folder: Path) -> str:
    """The hash of the names and stamps of the files under a folder."""
    return digest([(file.relative_to(folder).as_posix(), file_stamp(file)) for file in visible_files(folder)])


def visible_files(folder: Path) -> list[Path]:
    """All files under a folder, sorted, without hidden ones and what archivers and file browsers leave behind."""
    if not folder.is_dir():
        raise ViewbenchError(f"{folder}: no such folder")

    def visible(names: Iterable[str]) -> list[str]:
        return [name for name in names if name[0] != "." and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")]

    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = visible(folders)
        found += [Path(parent, name) for name in visible(files)]
    return sorted(found)


def list_items(path: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """Files by id: the path below the folder, without the suffix. A single file's id is its stem."""
    if path.is_file():
        return {path.stem: path}
    if not path.exists():
        raise ViewbenchError(f"{path}: no such file or folder")
    items: dict[str, Path] = {}
    for file in visible_files(path):
        if file.suffix.lower() in suffixes:
            # macOS and Linux spell an accented name with different code points.
            item = unicodedata.normalize("NFC", file.relative_to(path).with_suffix("").as_posix())
            if item in items:
                raise ViewbenchError(f"{path}: '{item}' is ambiguous: it is both {items[item].name} and {file.name}")
            items[item] = file
    if not items:
        raise ViewbenchError(f"{path}: holds no {', '.join(sorted(suffixes))} file")
    return dict(sorted(items.items()))


def refuse_to_overwrite(path: Path, overwrite: bool) -> None:
    """Raise unless `path` is absent, an empty folder, or given up by the user."""
    if not overwrite and path.exists() and (path.is_file() or any(path.iterdir())):
        raise ViewbenchError(f"{path}: exists already; choose another place, or pass --overwrite")


def claim_folder(out: Path, kind: str, record: Mapping[str, object]) -> None:
    """Take a new folder for a job that can be resumed, or one whose `<kind>.json` records the same job."""
    if (file := out / f"{kind}.json").exists() and digest(read_record(file, kind)) == digest(record):
        return
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise ViewbenchError(f"{out}: holds something else than this {kind}; choose a new folder")
    write_record(file, kind, record)
