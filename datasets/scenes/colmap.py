"""COLMAP's sparse models, binary or text."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.files import visible_files
from viewbench.core.images import IMAGE_SUFFIXES
from viewbench.core.progress import say
from viewbench.datasets.scenes.capture import PHOTO_FOLDERS, Capture, Frame, Lens, leave_out
from viewbench.geometry.cameras import Camera

MODEL_FOLDERS = (".", "sparse", "sparse/*", "colmap/sparse/*")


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


def _read_model(folder: Path) -> Any:
    with reading(folder, "a COLMAP model"):
        model = quiet_pycolmap().Reconstruction(folder)
        if not (folder / "images.bin").exists():  # COLMAP writes names with spaces as text, and reads their first word
            lines = (folder / "images.txt").read_text(encoding="utf-8-sig").splitlines()
            rest = (line.strip() for line in lines)
            for line in rest:
                if line and line[0] != "#":
                    number, *_, name = line.split(maxsplit=9)
                    model.images[int(number)].name = name
                    next(rest, None)  # its points
    return model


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
        yield from (root / name for name in (*PHOTO_FOLDERS, "input") if (root / name).is_dir())
    yield folder


def _find_photos(folder: Path, names: list[str]) -> tuple[dict[str, Path], list[Path]]:
    """By name, and then the rest. A shrunken copy may have another suffix, and Windows does not keep to one case."""
    files = {f.relative_to(folder): f for f in visible_files(folder) if f.suffix.lower() in IMAGE_SUFFIXES}
    stems: dict[str, list[Path]] = {}
    for name, file in files.items():
        stems.setdefault(name.with_suffix("").as_posix().casefold(), []).append(file)
    found = {}
    for text in names:
        alike = stems.get(Path(text).with_suffix("").as_posix().casefold(), [])
        if Path(text) in files or len(alike) == 1:
            found[text] = files.get(Path(text)) or alike[0]
    return found, sorted({*files.values()} - {*found.values()})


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
