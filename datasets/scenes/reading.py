"""From a capture in any format to a scene."""

import os
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import digest, file_digest, list_items
from viewbench.core.images import IMAGE_SUFFIXES, Array, read_rgba
from viewbench.datasets.scenes.capture import PHOTO_FOLDERS, Capture, Frame
from viewbench.datasets.scenes.colmap import find_models, read_colmap
from viewbench.datasets.scenes.llff import read_llff
from viewbench.datasets.scenes.posing import pose_photos
from viewbench.datasets.scenes.scene import Scene, View
from viewbench.datasets.scenes.start_points import guess_points
from viewbench.datasets.scenes.transforms import read_transforms

LEAST_SIDE, MAX_WIDTH = 16, 1600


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


def _unposed_photos(path: Path) -> dict[str, Path]:
    folder = next((path / name for name in (*PHOTO_FOLDERS, "input") if (path / name).is_dir()), path)
    if inner := captures_in(path):
        raise ViewbenchError(f"{path}: is no capture, but holds some; name one of them, such as {inner[0]}")
    return list_items(folder, IMAGE_SUFFIXES)


def has_poses(folder: Path) -> bool:
    files = "transforms.json", "transforms_train.json", "poses_bounds.npy"
    return any((folder / name).exists() for name in files) or bool(find_models(folder))


def captures_in(folder: Path) -> list[Path]:
    """The posed captures directly in a folder that is none itself."""
    if not folder.is_dir() or has_poses(folder):
        return []
    return [each for each in sorted(folder.iterdir()) if each.is_dir() and has_poses(each)]


def capture_digest(path: Path) -> str:
    """A hash of all that is read from a capture, and of nothing else in its folder."""
    if (capture := read_capture(path)) is None:
        return digest({name: file_digest(photo) for name, photo in _unposed_photos(path).items()})
    frames = [
        (f.path.name, file_digest(f.path), f.camera.to_json(), f.lens and asdict(f.lens), f.split)
        for f in capture.frames
    ]
    return digest(frames, capture.points.tolist(), capture.depth_range)


def _pixels(frame: Frame) -> Array:
    """As stored, which is what COLMAP poses, unless the camera plainly saw the photo upright."""
    camera = frame.camera
    for upright in (frame.upright, True):
        rgba = read_rgba(frame.path, upright)
        height, width = rgba.shape[:2]
        if abs(height * camera.width - width * camera.height) <= (camera.width + camera.height) * max(
            1, width / camera.width
        ):
            return rgba
    raise ViewbenchError(f"{frame.path}: is {width} x {height}, but its camera is {camera.width} x {camera.height}")


def _load(frames: list[Frame], downscale: float, max_width: int | None) -> list[View]:
    views: dict[str, View] = {}
    root = os.path.commonpath([frame.path.absolute().parent for frame in frames] or [Path.cwd()])
    for frame in frames:
        camera = frame.camera
        if not (np.isfinite(camera.world_to_camera).all() and np.isfinite(camera.intrinsics).all()):
            raise ViewbenchError(f"{frame.path}: its camera holds a NaN")
        if not min(camera.width, camera.height, *camera.intrinsics.diagonal()) > 0:
            raise ViewbenchError(f"{frame.path}: its camera's size and focal length must be positive")
        name = frame.path.absolute().relative_to(root).with_suffix("").as_posix()
        if name in views:
            raise ViewbenchError(f"{frame.path}: two frames have the name '{name}'")
        rgba = _pixels(frame)
        height, width = rgba.shape[:2]
        camera, factor = camera.resized(width, height), max(downscale, width / (max_width or width))
        view = View(name, camera, rgba)
        if frame.lens is not None:
            from viewbench.datasets.scenes.lenses import undistort

            if factor > 2:  # twice the final size keeps the detail, for a fraction of the work
                view = view.resized(round(2 * width / factor), round(2 * height / factor))
            with reading(frame.path, "a photo through its camera's lens"):
                rgba, camera = undistort(view.rgba, view.camera, frame.lens)
            view = View(name, camera, rgba)
        size = round(width / factor), round(height / factor)
        if min(size) < LEAST_SIDE:
            raise ViewbenchError(f"{frame.path}: would be {size[0]} x {size[1]}, and needs {LEAST_SIDE} pixels a side")
        views[name] = view.resized(*size) if factor > 1 else view
    return list(views.values())


def _split(frames: list[Frame], holdout: int) -> tuple[list[Frame], list[Frame]]:
    frames = sorted(frames, key=lambda frame: frame.path)
    if holdout == 0:
        return frames, []
    sides = [frame.split or ("train" if index % holdout else "test") for index, frame in enumerate(frames)]
    train, test = ([f for f, own in zip(frames, sides, strict=True) if own == side] for side in ("train", "test"))
    if shared := {frame.path.resolve() for frame in train} & {frame.path.resolve() for frame in test}:
        raise ViewbenchError(f"{min(shared)}: is both a training and a test view")
    return train, test


def read_scene(path: Path, downscale: float = 1, holdout: int = 8, max_width: int | None = MAX_WIDTH) -> Scene:
    """Unless the capture has a split of its own, every `holdout`-th photo by name is a test view. With 0, none is."""
    capture = read_capture(path) or pose_photos(path, _unposed_photos(path))
    train, test = _split(capture.frames, holdout)
    if len(train) < 2 or (holdout and not test):
        raise ViewbenchError(
            f"{path}: has {len(train)} training and {len(test)} test views, and needs at least 2 and {min(holdout, 1)}"
        )
    views, points = _load(train, downscale, max_width), capture.points[np.isfinite(capture.points).all(1)]
    scene = Scene(views, _load(test, downscale, max_width), points)
    if not scene.extent > 0:
        raise ViewbenchError(f"{path}: all its training cameras are at one point")
    if len(points) < 4:
        points = guess_points([view.camera for view in views], [view.rgba for view in views], capture.depth_range)
    return replace(scene, points=points)
