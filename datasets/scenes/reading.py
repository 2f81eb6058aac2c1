"""From a capture in any format to a scene."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.images import Array, read_rgba, to_bytes
from viewbench.datasets.scenes.capture import Frame
from viewbench.datasets.scenes.formats import read_capture, unposed_photos
from viewbench.datasets.scenes.posing import pose_photos
from viewbench.datasets.scenes.scene import Scene, View
from viewbench.datasets.scenes.start_points import guess_points

LEAST_SIDE, MAX_WIDTH, LEAST_DISTANCE = 16, 1600, 0.1


def _pixels(frame: Frame) -> Array:
    """As stored, which is what COLMAP poses, unless the camera plainly saw the photo upright."""
    camera = frame.camera
    for upright in (frame.upright, True):
        rgba = read_rgba(frame.path, upright)
        height, width = rgba.shape[:2]
        rounding = (camera.width + camera.height) * max(1, width / camera.width)  # a pixel of the smaller of the two
        if abs(height * camera.width - width * camera.height) <= rounding:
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


def _check_units(path: Path, scene: Scene) -> None:
    """Splats are float32, and the rasteriser has a near plane."""
    camera = scene.train[len(scene.train) // 2].camera
    distance = float(np.median(np.linalg.norm(scene.points[:, :3] - camera.position, axis=1)))
    if distance < LEAST_DISTANCE:
        raise ViewbenchError(
            f"{path}: its points are {distance:.2g} units from the cameras; scale it so that they are 1"
        )
    if np.spacing(np.float32(far := np.abs(camera.position).max())) > 0.2 * distance / camera.intrinsics[0, 0]:
        raise ViewbenchError(
            f"{path}: lies {far:.0f} units from the origin, too far for float32; move it to the origin"
        )


def read_scene(
    path: Path | str,
    downscale: float = 1,
    holdout: int = 8,
    max_width: int | None = MAX_WIDTH,
    validation: bool = False,
) -> Scene:
    """Unless the capture has a split of its own, every `holdout`-th photo by name is a test view. With 0, none is.

    With `validation`, the test views are dropped, and every seventh training view takes their place.
    """
    path = Path(path)
    capture = read_capture(path) or pose_photos(path, unposed_photos(path))
    train, test = _split(capture.frames, holdout)
    if validation:
        train, test = [frame for index, frame in enumerate(train) if index % 7 != 3], train[3::7]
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
    # As `Scene.write` keeps them, so that a stored scene trains as the capture does.
    points = np.column_stack([points[:, :3].astype(np.float32), to_bytes(points[:, 3:]) / 255])
    _check_units(path, scene := replace(scene, points=points))
    return scene
