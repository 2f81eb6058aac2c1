"""transforms.json, as instant-ngp, nerfstudio and the synthetic NeRF scenes write it."""

import math
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.files import read_json, write_record
from viewbench.core.images import IMAGE_SUFFIXES, Array, to_bytes
from viewbench.datasets.scenes.capture import PHOTO_FOLDERS, Capture, Frame, Lens, Split, leave_out
from viewbench.geometry.cameras import FLIP_YZ, Camera, intrinsics

RADIAL_MODELS = ("PINHOLE", "SIMPLE_PINHOLE", "OPENCV", "RADIAL", "SIMPLE_RADIAL")
TERMS = {
    "FULL_OPENCV": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"),
    "OPENCV_FISHEYE": ("k1", "k2", "k3", "k4"),
}


def _find_photo(folder: Path, name: str, shrunken: bool) -> Path | None:
    name, suffixes = name.replace("\\", "/").removeprefix("./"), sorted(IMAGE_SUFFIXES)
    names = [name]
    if shrunken and name.startswith("images/") and not (folder / "images").exists():
        names = [other + name.removeprefix("images") for other in PHOTO_FOLDERS]
    candidates = (folder / (each + suffix) for each in names for suffix in ("", *suffixes, *map(str.upper, suffixes)))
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
    named = {
        **dict(zip(("k1", "k2", "k3", "k4", "p1", "p2"), fields.get("distortion_params", ()), strict=False)),
        **fields,
    }
    model = "OPENCV_FISHEYE" if fields.get("is_fisheye") else (fields.get("camera_model") or "OPENCV").strip().upper()
    if fields.get("latlong") or fields.get("equirectangular"):
        model = "EQUIRECTANGULAR"
    elif model in RADIAL_MODELS:  # nerfstudio's k4 is a fourth power of r^2, which COLMAP has no model for
        model = f"{model} with k4" if float(named.get("k4", 0)) else "FULL_OPENCV"
    if model not in TERMS:
        raise ViewbenchError(f"{path}: the camera model is {model}; turn the photos into pinhole views first")
    terms = tuple(float(named.get(name, 0)) for name in TERMS[model])
    return Lens(model, terms) if any(terms) or "FISHEYE" in model else None


def read_transforms(path: Path, split: Split | None = None) -> Capture:
    document = read_json(path)
    frames, missing = [], []
    with reading(path, "a list of posed frames"):
        # A focal length without a width fits the named photos alone.
        shrunken = all("w" in {**document, **entry} for entry in document["frames"])
        find = partial(_find_photo, path.parent, shrunken=shrunken)
        test = {*map(find, document.get("test_filenames") or document.get("val_filenames", ()))}
        train = {*map(find, document.get("train_filenames", ()))}
        for entry in document["frames"]:
            fields = {**document, **entry}
            if (photo := find(entry["file_path"])) is None:
                missing.append(entry["file_path"])
                continue
            if photo in test and photo in train:
                raise ViewbenchError(f"{photo}: is both a training and a test view")
            if test:
                split = "test" if photo in test else "train" if photo in train or not train else "unused"
            frames.append(Frame(photo, _camera(fields, photo), _lens(fields, path), split, bool(fields.get("upright"))))
    if not frames:
        raise ViewbenchError(f"{path}: none of its {len(missing)} frames has a photo ({some(missing, 2)})")
    leave_out(path, missing, len(document["frames"]), "frames have no photo")
    cloud = document.get("ply_file_path")
    return Capture(frames, _points(path.parent / cloud)) if cloud else Capture(frames)


def write_transforms(capture: Capture, folder: Path) -> None:
    """Write transforms.json and points.ply in nerfstudio's format. They refer to the photos where those are."""
    frames, lists = [], dict[str, list[str]]()
    for frame in capture.frames:
        camera, photo = frame.camera, frame.path.parent.resolve() / frame.path.name
        name = Path(os.path.relpath(photo, folder.resolve())).as_posix()
        (fx, _, cx), (_, fy, cy), _ = camera.intrinsics.tolist()
        lens = {"fl_x": fx, "fl_y": fy, "cx": cx, "cy": cy, "w": camera.width, "h": camera.height}
        if frame.lens is not None:
            assert frame.lens.model == "SIMPLE_RADIAL", "posing fits no other lens"
            lens["k1"] = frame.lens.terms[0]
        pose = (camera.camera_to_world @ FLIP_YZ).tolist()
        frames.append(
            {"file_path": name, **lens, "transform_matrix": pose, **({"upright": True} if frame.upright else {})}
        )
        if frame.split is not None:
            lists.setdefault(f"{frame.split}_filenames", []).append(name)
    folder.mkdir(parents=True, exist_ok=True)
    trimesh.PointCloud(capture.points[:, :3], to_bytes(capture.points[:, 3:])).export(folder / "points.ply")
    fields = {"camera_model": "OPENCV", "ply_file_path": "points.ply", **lists, "frames": frames}
    write_record(folder / "transforms.json", "scene", fields)
