"""A scene ready to train on: undistorted photos with pinhole cameras, split into training and test views."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from trimesh import PointCloud

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import digest, file_digest, write_record
from viewbench.core.images import Array, composite, read_rgba, resize, to_bytes, write_image
from viewbench.datasets.scenes.capture import Capture, Frame
from viewbench.datasets.scenes.llff import read_llff
from viewbench.datasets.scenes.start_points import guess_points
from viewbench.datasets.scenes.transforms import read_transforms
from viewbench.geometry.cameras import FLIP_YZ, Camera

LEAST_SIDE, MAX_WIDTH = 16, 1600


@dataclass(frozen=True, eq=False)
class View:
    name: str
    camera: Camera
    rgba: Array

    @property
    def picture(self) -> Array:
        """Float RGB, over white."""
        return composite(self.rgba)

    def resized(self, width: int, height: int) -> "View":
        return View(self.name, self.camera.resized(width, height), resize(self.rgba, width, height))


@dataclass(frozen=True, eq=False)
class Scene:
    train: list[View]
    test: list[View]
    points: Array  # xyz, then RGB in [0, 1]

    @property
    def background(self) -> float:
        """Cut-outs are compared over white, so they are rendered over white."""
        return float(any(view.rgba[..., 3].min() < 255 for view in self.train))

    @property
    def extent(self) -> float:
        positions = np.array([view.camera.position for view in self.train])
        return 1.1 * float(np.linalg.norm(positions - positions.mean(0), axis=1).max())

    def write(self, folder: Path) -> None:
        """Write it in nerfstudio's format, with its split. `read_scene` gives the same scene back."""
        frames, names = [], {}
        for split, views in (("train", self.train), ("test", self.test)):
            names[f"{split}_filenames"] = files = [f"images/{split}/{view.name}.png" for view in views]
            for file, view in zip(files, views, strict=True):
                write_image(folder / file, view.rgba if self.background else view.rgba[..., :3])
                (fx, _, cx), (_, fy, cy), _ = view.camera.intrinsics.tolist()
                lens = {"fl_x": fx, "fl_y": fy, "cx": cx, "cy": cy, "w": view.camera.width, "h": view.camera.height}
                pose = view.camera.camera_to_world @ FLIP_YZ
                frames.append({"file_path": file, **lens, "transform_matrix": pose.tolist()})
        PointCloud(self.points[:, :3], to_bytes(self.points[:, 3:])).export(folder / "points.ply")
        fields = {"camera_model": "OPENCV", "ply_file_path": "points.ply", **names, "frames": frames}
        write_record(folder / "transforms.json", "scene", fields)


def read_capture(path: Path) -> Capture:
    if path.suffix.lower() == ".json":
        return read_transforms(path)
    if not path.is_dir():
        raise ViewbenchError(f"{path}: no such folder")
    if (path / "transforms.json").exists():
        return read_transforms(path / "transforms.json")
    if (path / "transforms_train.json").exists():
        train = read_transforms(path / "transforms_train.json", held_out=False)
        return replace(
            train, frames=train.frames + read_transforms(path / "transforms_test.json", held_out=True).frames
        )
    if (path / "poses_bounds.npy").exists():
        return read_llff(path)
    if any(path.glob("sparse/**/cameras.*")):
        raise ViewbenchError(f"{path}: is a COLMAP model, which is not read; convert it to a transforms.json first")
    raise ViewbenchError(f"{path}: not a scene; it has no transforms.json, transforms_train.json or poses_bounds.npy")


def capture_digest(path: Path) -> str:
    """A hash of all that is read from a capture, and of nothing else in its folder."""
    capture = read_capture(path)
    frames = [(f.path.name, file_digest(f.path), f.camera.to_json(), f.distortion, f.held_out) for f in capture.frames]
    return digest(frames, capture.points.tolist(), capture.depth_range)


def write_pictures(views: list[View], folder: Path) -> None:
    for view in views:
        write_image(folder / f"{view.name}.png", view.picture)


def _undistort(view: View, distortion: tuple[float, ...]) -> View:
    """Keep the size, and zoom in just enough to leave no empty border."""
    import cv2

    half = np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])  # OpenCV puts the first pixel's centre at 0
    old, terms, size = view.camera.intrinsics - half, np.array(distortion), (view.camera.width, view.camera.height)
    new, _ = cv2.getOptimalNewCameraMatrix(old, terms, size, 0)
    x, y = cv2.initUndistortRectifyMap(old, terms, np.eye(3), new, size, cv2.CV_32FC1)
    pixels = cv2.remap(view.rgba, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return View(view.name, replace(view.camera, intrinsics=new + half), pixels)


def _load(frames: list[Frame], downscale: float) -> list[View]:
    root = os.path.commonpath([frame.path.absolute().parent for frame in frames])
    views: dict[str, View] = {}
    for frame in frames:
        rgba, camera = read_rgba(frame.path), frame.camera
        height, width = rgba.shape[:2]
        if not (np.isfinite(camera.world_to_camera).all() and np.isfinite(camera.intrinsics).all()):
            raise ViewbenchError(f"{frame.path}: its camera holds a NaN")
        if abs(height - width * camera.height / camera.width) > 2:
            raise ViewbenchError(
                f"{frame.path}: is {width} x {height}, but its camera is {camera.width} x {camera.height}"
            )
        name = frame.path.absolute().relative_to(root).with_suffix("").as_posix()
        if name in views:
            raise ViewbenchError(f"{frame.path}: two frames have the name '{name}'")
        view = View(name, camera.resized(width, height), rgba)
        if any(frame.distortion):
            view = _undistort(view, frame.distortion)
        factor = max(downscale, width / MAX_WIDTH)
        views[name] = (
            view.resized(max(1, round(width / factor)), max(1, round(height / factor))) if factor > 1 else view
        )
    return list(views.values())


def read_scene(path: Path, downscale: float = 1, holdout: int = 8) -> Scene:
    """Read a capture. Unless it has a split of its own, every `holdout`-th photo by name is a test view."""
    capture = read_capture(path)
    frames = sorted(capture.frames, key=lambda frame: frame.path)
    held = [index % holdout == 0 if frame.held_out is None else frame.held_out for index, frame in enumerate(frames)]
    train, test = ([frame for frame, out in zip(frames, held, strict=True) if out == side] for side in (False, True))
    if len(train) < 2 or not test:
        raise ViewbenchError(
            f"{path}: has {len(train)} training and {len(test)} test views, and needs at least 2 and 1"
        )
    if shared := {frame.path for frame in train} & {frame.path for frame in test}:
        raise ViewbenchError(f"{min(shared)}: is both a training and a test view")
    views = _load(train, downscale)
    points = capture.points[np.isfinite(capture.points).all(1)]
    scene = Scene(views, _load(test, downscale), points)
    if not scene.extent > 0:
        raise ViewbenchError(f"{path}: all its training cameras are at one point")
    if (side := min(min(view.rgba.shape[:2]) for view in scene.test)) < LEAST_SIDE:
        raise ViewbenchError(f"{path}: a test photo is {side} pixels a side, and scoring needs {LEAST_SIDE}")
    if len(points) < 4:
        points = guess_points([view.camera for view in views], [view.rgba for view in views], capture.depth_range)
    return replace(scene, points=points)
