"""Objaverse objects: choose them, download them, and pin them.

The `objaverse` package reads the data set's indexes. It also downloads, but with no timeout, retry or checksum, and
writes indexes in place. So each file is fetched first, into the package's layout, where the package then finds it.
"""

import json
import re
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from viewbench.core import hub
from viewbench.core.errors import ViewbenchError, reading, some, suggest
from viewbench.core.files import file_digest, read_record, write_record
from viewbench.core.progress import progress, say
from viewbench.core.seeds import unit_hash
from viewbench.core.settings import Settings

REPOSITORY = "allenai/objaverse"
ATTEMPTS, PAUSE, CONNECTIONS = 5, 1.0, 8
Licence = Literal["cc0", "by", "by-sa", "by-nc", "by-nc-sa", "by-nd", "by-nc-nd"]


class ObjaverseSettings(Settings):
    uids: str | None = Field(None, min_length=1)
    categories: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    licences: tuple[Licence, ...] = Field(("cc0", "by", "by-sa", "by-nc", "by-nc-sa"), min_length=1)
    limit: PositiveInt | None = None

    @property
    def used(self) -> bool:
        return bool(self.uids or self.categories)


@dataclass(frozen=True)
class Pin:
    path: str  # in the data set
    licence: str
    author: str
    sha256: str = ""  # empty until it is downloaded


def read_uids(path: Path) -> list[str]:
    """A JSON list, or uids with spaces, commas or line breaks between them."""
    with reading(path, "a list of uids"):
        text = path.read_text("utf-8-sig").strip()
        words = json.loads(text) if text.startswith(("[", "{")) else text.replace(",", " ").split()
        uids = [str(word).strip().lower().removesuffix(".glb") for word in words]
    if wrong := [repr(uid[:40]) for uid in uids if not re.fullmatch(r"[0-9a-z]{20,40}", uid)]:
        raise ViewbenchError(f"{path}: holds what is no Objaverse uid: {some(wrong, 3)}")
    if not uids:
        raise ViewbenchError(f"{path}: lists no uid")
    return uids


def read_pins(path: Path) -> dict[str, Pin]:
    if not path.exists():
        return {}
    with reading(path, "a manifest"):
        return {uid: Pin(**fields) for uid, fields in read_record(path, "objaverse")["objects"].items()}


class Objaverse:
    """A copy of part of the data set, in a folder that can be moved."""

    def __init__(self, folder: Path) -> None:
        import objaverse

        self.folder, self.package = folder, objaverse
        objaverse._VERSIONED_PATH = str(folder)  # it has no argument for this

    def _download(self, name: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".partial-") as scratch:
            link = hub.download(REPOSITORY, name, None, repo_type="dataset", cache_dir=scratch)
            stated = link.readlink().name  # the Hub names a large file by its SHA-256
            if re.fullmatch("[0-9a-f]{64}", stated) and file_digest(link) != stated:
                raise ValueError("its SHA-256 is not the one that the server states")
            link.resolve().replace(self.folder / name)

    def _fetch_one(self, name: str) -> str | None:
        """Returns what went wrong."""
        from huggingface_hub.errors import RemoteEntryNotFoundError

        for attempt in range(ATTEMPTS):
            time.sleep(PAUSE * (2**attempt - 1))
            try:
                self._download(name)
            except RemoteEntryNotFoundError:
                return f"{name} (the server does not have it)"
            except Exception as error:
                cause = str(error).partition("\n")[0][:120] or type(error).__name__
            else:
                return None
        return f"{name} ({cause})"

    def fetch(self, names: Iterable[str]) -> None:
        from huggingface_hub import constants, is_offline_mode
        from huggingface_hub.utils.tqdm import disable_progress_bars

        missing = [name for name in dict.fromkeys(names) if not (self.folder / name).exists()]
        if missing and is_offline_mode():
            raise ViewbenchError(
                f"{self.folder}: lacks {len(missing)} Objaverse files, and this machine is offline: "
                f"{some(missing, 3)}; run `viewbench download` where there is internet"
            )
        constants.HF_HUB_DISABLE_XET = True  # that transfer has its own timeouts, and gains nothing on small files
        pool, failures = ThreadPoolExecutor(CONNECTIONS), []
        try:
            with disable_progress_bars():
                for failure in progress(pool.map(self._fetch_one, missing), "downloading", len(missing)):
                    failures += [failure] if failure else []
                    if len(failures) > 4 * CONNECTIONS:  # the server or the network is down
                        break
        finally:
            pool.shutdown(cancel_futures=True)
        if failures:
            raise ViewbenchError(
                f"{REPOSITORY}: cannot download {some(failures, 3)}. What has arrived is kept. "
                "Run it again to go on, or list an object that is lost for good in objects.objaverse.exclude"
            )

    def _index(self, name: str, reader: str, *arguments: object) -> Any:
        self.fetch([name])
        with reading(self.folder / name, "an Objaverse index (delete it to download it again)"):
            return getattr(self.package, reader)(*arguments)

    def _wanted(self, settings: ObjaverseSettings) -> list[str]:
        uids = read_uids(Path(settings.uids).expanduser()) if settings.uids else []
        lvis = self._index("lvis-annotations.json.gz", "load_lvis_annotations") if settings.categories else {}
        for category in lvis if "all" in settings.categories else settings.categories:
            if category not in lvis:
                hint = suggest(category, lvis)[:200]
                raise ViewbenchError(f"objects.objaverse.categories: '{category}' is no LVIS category; {hint}")
            uids += lvis[category]
        return sorted(set(uids) - set(settings.exclude), key=lambda uid: unit_hash("objaverse", uid))

    def _describe(self, uids: list[str]) -> dict[str, Pin]:
        paths = self._index("object-paths.json.gz", "_load_object_paths") if uids else {}
        if unknown := [uid for uid in uids if uid not in paths]:
            raise ViewbenchError(f"objects.objaverse: {len(unknown)} uids are not in Objaverse: {some(unknown, 3)}")
        if wrong := [uid for uid in uids if not re.fullmatch(r"glbs/[\d-]+/\w+\.glb", paths[uid])]:
            raise ViewbenchError(f"{self.folder}: its index gives a strange path for {some(wrong, 3)}")
        self.fetch(f"metadata/{paths[uid].split('/')[1]}.json.gz" for uid in uids)
        with reading(self.folder / "metadata" if uids else Path(), "Objaverse's metadata"):
            notes = self.package.load_annotations(uids) if uids else {}
            users = {uid: notes[uid].get("user") or {} for uid in uids}
        return {
            uid: Pin(paths[uid], str(notes[uid].get("license")), user.get("displayName") or user.get("username") or "")
            for uid, user in users.items()
        }

    def select(self, settings: ObjaverseSettings, pins: dict[str, Pin]) -> dict[str, Pin]:
        """The objects that the settings ask for. `pins` gains those that it lacks, with any licence."""
        uids = self._wanted(settings)
        pins |= self._describe([uid for uid in uids if uid not in pins])
        allowed = [uid for uid in uids if pins[uid].licence in settings.licences]
        if not allowed:
            raise ViewbenchError(f"objects.objaverse: none of the {len(uids)} objects has one of the licences")
        if len(allowed) < len(uids):
            say(f"Objaverse: leaving out {len(uids) - len(allowed)} of {len(uids)} objects, for their licences")
        return {uid: pins[uid] for uid in sorted(allowed[: settings.limit])}

    def obtain(self, settings: ObjaverseSettings, manifest: Path) -> dict[str, Pin]:
        """Download what is missing, and hold each file to its hash in the manifest, or enter it there."""
        pins = read_pins(manifest)
        chosen = self.select(settings, pins)
        self.fetch(pin.path for pin in chosen.values())
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            hashes = pool.map(file_digest, [self.folder / pin.path for pin in chosen.values()])
            found = dict(zip(chosen, progress(hashes, "hashing", len(chosen)), strict=True))
        if changed := [self.folder / pin.path for uid, pin in chosen.items() if pin.sha256 not in ("", found[uid])]:
            raise ViewbenchError(
                f"{manifest}: pins another SHA-256 for {some(changed, 3)}; delete such a file to download it again"
            )
        pins |= {uid: Pin(pin.path, pin.licence, pin.author, found[uid]) for uid, pin in chosen.items()}
        write_record(manifest, "objaverse", {"objects": {uid: asdict(pins[uid]) for uid in sorted(pins)}})
        return {uid: pins[uid] for uid in chosen}
