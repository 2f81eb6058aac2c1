"""COLMAP's sparse models, binary or text."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.files import visible_files
from viewbench.core.images import IMAGE_SUFFIXES
from viewbench.core.progress import say
from viewbench.datasets.scenes.capture import SOURCE_FOLDERS, Capture, Frame, Lens, leave_out
from viewbench.geometry.cameras import Camera

MODEL_FOLDERS = (".", "sparse", "sparse/*", "colmap/sparse", "colmap/sparse/*")


def quiet_pycolmap() -> Any:
    import pycolmap

    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    return pycolmap


def find_models(folder: Path) -> list[Path]:
    files = (folder.glob(f"{place}/cameras.{suffix}") for place in MODEL_FOLDERS for suffix in ("bin", "txt"))
    return sorted({file.parent for found in files for file in found})


def _frame(image: Any, photo: Path, upright: bool) -> Frame:
    model = image.camera
    if model.is_spherical():
        raise ViewbenchError(
            f"{photo}: its camera model is {model.model_name}; cut it into pinhole views and pose those"
        )
    terms = tuple(float(model.params[index]) for index in model.extra_params_idxs())
    lens = Lens(model.model_name, terms) if any(terms) or model.is_perspective_fisheye() else None
    view = np.vstack([image.cam_from_world().matrix(), [0, 0, 0, 1]])
    return Frame(photo, Camera(view, model.calibration_matrix(), model.width, model.height), lens, upright=upright)


def _rows(file: Path) -> list[str]:
    lines = (line.strip() for line in file.read_text(encoding="utf-8-sig").splitlines())
    return [line for line in lines if line and line[0] != "#"]


def _read_text(folder: Path) -> Any:
    """People write these by hand. pycolmap gets a tidy copy, without observations or names, which it cuts short."""
    colmap, cameras, points = quiet_pycolmap(), _rows(folder / "cameras.txt"), folder / "points3D.txt"
    if unknown := {row.split()[1] for row in cameras} - colmap.CameraModelId.__members__.keys():
        raise ValueError(f"COLMAP has no camera model {min(unknown)}; write the camera as PINHOLE or OPENCV")
    images = [row.split(maxsplit=9) for row in _rows(folder / "images.txt") if not _are_observations(row)]
    tidy = {
        "cameras": [row.split() for row in cameras],
        "images": [[*words[:9], words[0], "\n"] for words in images],
        "points3D": [row.split()[:8] for row in _rows(points)] if points.exists() else [],
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, rows in tidy.items():
            Path(scratch, f"{name}.txt").write_text("".join(" ".join(words) + "\n" for words in rows))
        model = colmap.Reconstruction(scratch)
    for number, *_, name in images:
        model.images[int(number)].name = name
    return model


def _are_observations(row: str) -> bool:
    return len(row.split()) % 3 == 0 and re.fullmatch(r"[-+.\deE\s]+", row) is not None


def _read_model(folder: Path) -> Any:
    with reading(folder, "a COLMAP model"):
        if not (folder / "cameras.bin").exists():
            return _read_text(folder)
        if missing := [name for name in ("images.bin", "points3D.bin") if not (folder / name).exists()]:
            raise ValueError(f"it has no {missing[0]}")
        return quiet_pycolmap().Reconstruction(folder)


def posed_images(model: Any) -> dict[str, Any]:
    return {image.name.replace("\\", "/"): image for image in model.images.values() if image.has_pose}


def capture_of(model: Any, photos: Mapping[str, Path], upright: bool = False) -> Capture:
    """The model's images that `photos` has, by name, and all its points."""
    frames = [_frame(image, photos[name], upright) for name, image in posed_images(model).items() if name in photos]
    points = [[*point.xyz, *point.color / 255] for _, point in sorted(model.points3D.items())]
    return Capture(sorted(frames, key=lambda frame: frame.path), np.reshape(points, (-1, 6)))


def _photo_folders(folder: Path) -> Iterator[Path]:
    """Beside the model's `sparse` folder too, if the user named the model itself."""
    whole = folder.resolve()
    for root in (folder, *(each.parent for each in (whole, whole.parent) if each.name == "sparse")):
        yield from (root / name for name in SOURCE_FOLDERS if (root / name).is_dir())
    yield folder


def _find_photos(folder: Path, names: list[str]) -> tuple[dict[str, Path], list[Path]]:
    """By name, and then the rest. A shrunken copy may have another suffix, and Windows does not keep to one case."""
    files = {f.relative_to(folder): f for f in visible_files(folder) if f.suffix.lower() in {*IMAGE_SUFFIXES, ""}}
    stems: dict[str, list[Path]] = {}
    for name, file in files.items():
        stems.setdefault(name.with_suffix("").as_posix().casefold(), []).append(file)
    found = {}
    for text in names:
        name = Path(Path(text).name if PureWindowsPath(text).root else text)  # a full path is another machine's
        alike = stems.get(name.with_suffix("").as_posix().casefold(), [])
        if name in files or len(alike) == 1:
            found[text] = files.get(name) or alike[0]
    return found, sorted({file for file in files.values() if file.suffix} - {*found.values()})


def read_colmap(folder: Path, models: list[Path]) -> Capture:
    """Takes the model with the most photos, and the largest copies of them."""
    loaded = {path: _read_model(path) for path in models}
    path = max(loaded, key=lambda each: loaded[each].num_reg_images())
    if len(loaded) > 1:
        say(f"{folder}: has {len(loaded)} COLMAP models; using {path}, which has the most photos")
    names = sorted(posed_images(loaded[path]))
    for photo_folder in _photo_folders(folder):
        photos, others = _find_photos(photo_folder, names)
        if photos:
            leave_out(path, [name for name in names if name not in photos], len(names), "frames have no photo")
            unposed = [file.relative_to(photo_folder).as_posix() for file in others]
            leave_out(photo_folder, unposed, len(photos) + len(others), "photos have no pose")
            return capture_of(loaded[path], photos)
    raise ViewbenchError(f"{path}: none of its {len(names)} photos ({some(names, 2)}) is in {folder / 'images'}")
