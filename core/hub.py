"""Pretrained models, by their id on the Hugging Face Hub or as a folder."""

import re
from collections.abc import Callable, Collection
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from viewbench.core.errors import ViewbenchError

WEIGHT_FILES = (
    "diffusion_pytorch_model.safetensors",
    "model.safetensors",
    "diffusion_pytorch_model.bin",
    "pytorch_model.bin",
)
_HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w.-]+))?")


def download(repository: str, name: str, revision: str | None, **options: Any) -> Path:
    from huggingface_hub import constants, hf_hub_download

    # Its HTTP client fails on a timeout of over 24 days, which is how some machines say "none".
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    return Path(hf_hub_download(repository, name, revision=revision, **options))


def weight_file(folder: Path) -> Path:
    if (found := next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)) is None:
        raise ViewbenchError(f"{folder}: holds no weights; none of {', '.join(WEIGHT_FILES)} is there")
    return found


def _needed(files: Collection[str], part: str) -> list[str]:
    """The configurations and one weight file. A repository often holds the same weights three times."""
    prefix = f"{part}/" if f"{part}/config.json" in files else ""
    weights = [prefix + name for name in WEIGHT_FILES if prefix + name in files][:1]
    return [name for name in files if fnmatch(name, "*config.json") or name == "model_index.json"] + weights


def _snapshot(repository: str, revision: str | None, part: str) -> Path:
    from huggingface_hub import HfApi, try_to_load_from_cache

    # What is in the cache is used as it is, so that a run neither needs the network nor follows a moving branch.
    for prefix in (f"{part}/", ""):
        files = [try_to_load_from_cache(repository, prefix + name, revision=revision) for name in WEIGHT_FILES]
        if found := next((file for file in files if isinstance(file, str)), None):
            return Path(found).parents[prefix.count("/")]
    names = _needed(HfApi().list_repo_files(repository, revision=revision), part)
    paths = [download(repository, name, revision) for name in names]  # the weights come last
    return paths[0].parents[names[0].count("/")]


def _file_snapshot(repository: str, revision: str | None, name: str) -> Path:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name, revision=revision)
    file = cached if isinstance(cached, str) else download(repository, name, revision)
    return Path(file).parents[name.count("/")]


def _root(source: str, fetch: Callable[[str, str | None, str], Path], wanted: str) -> Path:
    if (root := Path(source).expanduser()).is_dir():
        return root
    if not (name := _HUB_ID.fullmatch(source)):
        raise ViewbenchError(f"{source}: is neither a folder nor a Hugging Face id, owner/name")
    try:
        return fetch(name["repository"], name["revision"], wanted)
    except Exception as error:
        raise ViewbenchError(
            f"{source}: is no folder, is not in the cache, and cannot be downloaded from Hugging Face "
            f"({type(error).__name__}); for a machine without internet, see `viewbench download`"
        ) from error


def locate_file(source: str, name: str) -> Path:
    if not (file := _root(source, _file_snapshot, name) / name).is_file():
        raise ViewbenchError(f"{source}: holds no {name}")
    return file


def locate(source: str, part: str) -> Path:
    """The folder of one part of a model, such as its "vae". `source` is a folder, or `owner/name[@revision]`.

    It may be a whole diffusers pipeline, or that part alone.
    """
    root = _root(source, _snapshot, part)
    folder = root / part if (root / part).is_dir() else root
    if not (folder / "config.json").is_file():
        raise ViewbenchError(f"{source}: holds no {part}: it has neither {part}/config.json nor config.json")
    weight_file(folder)
    return folder
