"""Tell the formats of captures apart."""

from dataclasses import asdict, replace
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import digest, file_digest, visible_files
from viewbench.core.images import IMAGE_SUFFIXES
from viewbench.datasets.scenes.capture import SOURCE_FOLDERS, Capture
from viewbench.datasets.scenes.colmap import find_models, read_colmap
from viewbench.datasets.scenes.llff import read_llff
from viewbench.datasets.scenes.posing import LEAST_PHOTOS
from viewbench.datasets.scenes.transforms import read_transforms


def read_capture(path: Path) -> Capture | None:
    """None for a folder without poses."""
    if path.suffix.lower() == ".json" and not path.is_dir():
        if path.name not in ("transforms_train.json", "transforms_test.json"):
            return read_transforms(path)
        path = path.parent
    if not path.is_dir():
        raise ViewbenchError(
            f"{path}: is a file, and should be a folder" if path.exists() else f"{path}: no such folder"
        )
    if (path / "transforms.json").exists():
        return read_transforms(path / "transforms.json")
    if (path / "transforms_train.json").exists():
        train = read_transforms(path / "transforms_train.json", "train")
        if not (test := path / "transforms_test.json").exists():
            return replace(train, frames=[replace(frame, split=None) for frame in train.frames])
        frames = train.frames + read_transforms(test, "test").frames
        if (validation := path / "transforms_val.json").exists():
            known = {frame.path for frame in frames}  # some sets list their test views again
            frames += [frame for frame in read_transforms(validation, "unused").frames if frame.path not in known]
        return replace(train, frames=frames)
    # LLFF's shrunken photos are renamed, so its COLMAP model, which knows the distortion, fits the originals alone.
    llff = (path / "poses_bounds.npy").exists()
    if (models := find_models(path)) and (not llff or (path / "images").is_dir()):
        return read_colmap(path, models)
    return read_llff(path) if llff else None


def has_poses(folder: Path) -> bool:
    files = "transforms.json", "transforms_train.json", "poses_bounds.npy"
    return any((folder / name).exists() for name in files) or bool(find_models(folder))


def _photos_in(folder: Path) -> dict[str, Path]:
    """All under its folder of photos, or else those directly in it."""
    inner = next((folder / name for name in SOURCE_FOLDERS if (folder / name).is_dir()), None)
    files = visible_files(inner) if inner else sorted(file for file in folder.glob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file for file in files if file.suffix.lower() in IMAGE_SUFFIXES}


def captures_in(path: Path) -> list[Path]:
    """The capture at a path, or else all captures below it."""
    if not path.is_dir() or has_poses(path) or len(_photos_in(path)) >= LEAST_PHOTOS:
        return [path]
    folders = [each for each in sorted(path.glob("[!.]*")) if each.is_dir() and each.name != "__MACOSX"]
    return [capture for each in folders for capture in captures_in(each)]


def unposed_photos(folder: Path) -> dict[str, Path]:
    if (inner := captures_in(folder)) == [folder]:
        return _photos_in(folder)
    if inner:
        raise ViewbenchError(
            f"{folder}: is no capture, but holds {len(inner)}; name one, such as {inner[0]}, "
            "or put folders that show one scene in a folder called images"
        )
    raise ViewbenchError(f"{folder}: is no capture: it has no poses, and fewer than {LEAST_PHOTOS} photos to pose")


def capture_digest(path: Path) -> str:
    """A hash of all that is read from a capture, and of nothing else in its folder."""
    if (capture := read_capture(path)) is None:
        return digest({name: file_digest(photo) for name, photo in unposed_photos(path).items()})
    frames = [
        (f.path.name, file_digest(f.path), f.camera.to_json(), f.lens and asdict(f.lens), f.split)
        for f in capture.frames
    ]
    return digest(frames, capture.points.tolist(), capture.depth_range)
