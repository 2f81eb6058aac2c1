"""The other files that a mesh file needs: materials, textures and buffers."""

import re
from pathlib import Path
from urllib.parse import unquote

from viewbench.core.files import visible_files
from viewbench.core.images import IMAGE_SUFFIXES
from viewbench.geometry.mesh_files import gltf_json


def _named(file: Path, keywords: str) -> list[Path]:
    """What follows a keyword at the start of a line. A name may hold spaces, and follow options."""
    found = []
    for line in re.findall(rf"(?m)^\s*(?:{keywords})[ \t]+(\S.*)", file.read_text("utf-8-sig", "replace")):
        words = line.replace("\\", "/").split()
        guesses = [file.parent / " ".join(words[first:]) for first in range(len(words))]
        found.append(next((guess for guess in guesses if guess.is_file()), guesses[0]))
    return found


def material_files(path: Path) -> list[Path]:
    return _named(path, "mtllib") if path.suffix.lower() == ".obj" else []


def referenced_files(path: Path) -> list[Path]:
    """Those that exist. For FBX, whose references only Blender reads, all pictures in and below its folder."""
    match path.suffix.lower():
        case ".obj":
            materials = [file for file in material_files(path) if file.is_file()]
            files = materials + [each for file in materials for each in _named(file, r"map_\w+|bump|disp|norm")]
        case ".gltf" | ".glb":
            addresses = re.findall(rb'"uri"\s*:\s*"(?!data:)([^"]{1,250})"', gltf_json(path))
            files = [path.parent / unquote(address) for address in addresses]
        case ".fbx":
            files = [file for file in visible_files(path.parent) if file.suffix.lower() in IMAGE_SUFFIXES]
        case _:
            files = []
    return [file for file in files if file.is_file()]


def total_size(path: Path) -> int:
    """In bytes, with the files that it names. Those of an FBX file are only guessed at, so they do not count."""
    files = {path} if path.suffix.lower() == ".fbx" else {path, *referenced_files(path)}
    return sum(file.stat().st_size for file in files)
