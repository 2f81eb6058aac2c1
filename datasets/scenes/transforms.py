"""transforms.json, as instant-ngp, nerfstudio and the synthetic NeRF scenes write it."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.files import read_json
from viewbench.core.images import IMAGE_SUFFIXES, Array
from viewbench.core.progress import say
from viewbench.datasets.scenes.capture import Capture, Frame
from viewbench.geometry.cameras import FLIP_YZ, Camera, intrinsics

CAMERA_MODELS = ("PINHOLE", "SIMPLE_PINHOLE", "OPENCV", "RADIAL", "SIMPLE_RADIAL")


def _find_photo(folder: Path, name: str) -> Path | None:
    path = folder / name.replace("\\", "/")
    suffixes = sorted(IMAGE_SUFFIXES)
    candidates = [path, *(path.with_name(path.name + suffix) for suffix in suffixes + [s.upper() for s in suffixes])]
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _camera(fields: dict[str, Any], photo: Path) -> Camera:
    with reading(photo, "an image"), Image.open(photo) as image:
        width, height = round(float(fields.get("w", image.width))), round(float(fields.get("h", image.height)))

    def focal(axis: str, size: int) -> float | None:
        if f"fl_{axis}" in fields:
            return float(fields[f"fl_{axis}"])
        angle = fields.get(f"camera_angle_{axis}")
        return None if angle is None else size / 2 / math.tan(float(angle) / 2)

    fx, fy = focal("x", width), focal("y", height)
    if not (either := fx or fy):
        raise ValueError(f"{photo.name} has no focal length: give fl_x or camera_angle_x")
    pose = np.vstack([np.array(fields["transform_matrix"], float)[:3], [0, 0, 0, 1]]) @ FLIP_YZ
    pose[:3, :3] /= np.linalg.norm(pose[:3, :3], axis=0)  # a scaled camera object in Blender leaves its scale here
    lens = intrinsics(either, fy or either, float(fields.get("cx", width / 2)), float(fields.get("cy", height / 2)))
    return Camera(np.linalg.inv(pose), lens, width, height)


def _points(path: Path) -> Array:
    with reading(path, "a point cloud"):
        cloud: Any = trimesh.load(path, process=False)
        colours = cloud.visual.vertex_colors
        return np.column_stack(
            [cloud.vertices, colours[:, :3] / 255 if len(colours) else np.full((len(cloud.vertices), 3), 0.5)]
        )


def read_transforms(path: Path, held_out: bool | None = None) -> Capture:
    document = read_json(path)
    frames, missing = [], []
    with reading(path, "a list of posed frames"):
        test, train = (
            {_find_photo(path.parent, n) for n in document.get(f"{split}_filenames", ())} for split in ("test", "train")
        )
        for entry in document["frames"]:
            fields = {**document, **entry}
            model = (
                "a fisheye" if fields.get("is_fisheye") or fields.get("k4") else fields.get("camera_model", "OPENCV")
            )
            if model not in CAMERA_MODELS:
                raise ViewbenchError(
                    f"{path}: the camera model is {model}; undistort the photos to a pinhole model first"
                )
            if (photo := _find_photo(path.parent, entry["file_path"])) is None:
                missing.append(entry["file_path"])
            elif not (test and train) or photo in test or photo in train:
                distortion = tuple(float(fields.get(term, 0)) for term in ("k1", "k2", "p1", "p2", "k3"))
                frames.append(Frame(photo, _camera(fields, photo), distortion, photo in test if test else held_out))
    if not frames:
        raise ViewbenchError(f"{path}: none of its {len(missing)} frames has a photo ({some(missing, 2)})")
    if missing:
        say(f"{path}: {len(missing)} frames have no photo, and are left out: {', '.join(missing)}")
    cloud = document.get("ply_file_path")
    return Capture(frames, _points(path.parent / cloud)) if cloud else Capture(frames)
