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
from viewbench.datasets.scenes.capture import Capture, Frame, Lens, Split, leave_out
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


def _lens(fields: dict[str, Any], path: Path) -> Lens | None:
    def terms(*names: str) -> tuple[float, ...]:
        return tuple(float(fields.get(name, 0)) for name in names)

    model = fields.get("camera_model", "OPENCV")
    if fields.get("is_fisheye") or model == "OPENCV_FISHEYE":
        return Lens("OPENCV_FISHEYE", terms("k1", "k2", "k3", "k4"))
    if model not in CAMERA_MODELS or fields.get("latlong") or fields.get("equirectangular") or any(terms("k4")):
        kind = model if model not in CAMERA_MODELS else "OPENCV with k4" if any(terms("k4")) else "EQUIRECTANGULAR"
        raise ViewbenchError(f"{path}: the camera model is {kind}; turn the photos into pinhole views first")
    bends = terms("k1", "k2", "p1", "p2", "k3")
    return Lens("FULL_OPENCV", (*bends, 0, 0, 0)) if any(bends) else None


def read_transforms(path: Path, split: Split | None = None) -> Capture:
    document = read_json(path)
    frames, missing = [], []
    with reading(path, "a list of posed frames"):
        test, train = (
            {_find_photo(path.parent, n) for n in document.get(f"{side}_filenames", ())} for side in ("test", "train")
        )
        for entry in document["frames"]:
            fields = {**document, **entry}
            if (photo := _find_photo(path.parent, entry["file_path"])) is None:
                missing.append(entry["file_path"])
                continue
            if photo in test and photo in train:
                raise ViewbenchError(f"{photo}: is both a training and a test view")
            if test:
                split = "test" if photo in test else "train" if photo in train or not train else "unused"
            frames.append(Frame(photo, _camera(fields, photo), _lens(fields, path), split))
    if not frames:
        raise ViewbenchError(f"{path}: none of its {len(missing)} frames has a photo ({some(missing, 2)})")
    leave_out(path, missing, len(document["frames"]), "frames have no photo")
    cloud = document.get("ply_file_path")
    return Capture(frames, _points(path.parent / cloud)) if cloud else Capture(frames)
