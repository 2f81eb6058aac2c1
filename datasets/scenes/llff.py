"""LLFF: poses_bounds.npy, a folder of photos, and perhaps COLMAP's points."""

import struct
from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import list_items
from viewbench.core.images import IMAGE_SUFFIXES, Array
from viewbench.datasets.scenes.capture import PHOTO_FOLDERS, Capture, Frame
from viewbench.geometry.cameras import Camera, intrinsics


def _colmap_points(path: Path) -> Array:
    """pycolmap reads only whole models, and LLFF scenes often come with this file alone."""
    head = struct.Struct("<8x3d3B8xQ")  # id, position, colour, error, track length
    with reading(path, "COLMAP points"):
        data, offset, points = path.read_bytes(), 8, []
        for _ in range(struct.unpack_from("<Q", data)[0]):
            *point, track = head.unpack_from(data, offset)
            points.append(point)
            offset += head.size + 8 * track
    scaled: Array = np.reshape(points, (-1, 6)) / [1, 1, 1, 255, 255, 255]
    return scaled


def read_llff(folder: Path) -> Capture:
    """Takes the largest photos that the scene has."""
    table = folder / "poses_bounds.npy"
    with reading(table, "LLFF poses"):
        rows = np.load(table).astype(float)
    if rows.ndim != 2 or rows.shape[1] != 17:
        raise ViewbenchError(f"{table}: has shape {rows.shape}, and should have 17 columns")
    photo_folder = next((folder / name for name in PHOTO_FOLDERS if (folder / name).is_dir()), None)
    if photo_folder is None:
        raise ViewbenchError(f"{folder}: has none of the folders {', '.join(PHOTO_FOLDERS)}")
    photos = sorted(list_items(photo_folder, IMAGE_SUFFIXES).values())
    if len(photos) != len(rows):
        raise ViewbenchError(f"{table}: has {len(rows)} poses, but {photo_folder} has {len(photos)} photos")
    frames = []
    for photo, block in zip(photos, rows[:, :15].reshape(-1, 3, 5), strict=True):
        down, right, back, position, (height, width, focal) = block.T
        pose = np.vstack([np.column_stack([right, down, -back, position]), [0, 0, 0, 1]])
        with reading(table, f"the pose of {photo.name}"):
            lens = intrinsics(focal, focal, width / 2, height / 2)
            frames.append(Frame(photo, Camera(np.linalg.inv(pose), lens, round(width), round(height))))
    points = folder / "sparse/0/points3D.bin"
    depths = float(rows[:, 15].min()), float(rows[:, 16].max())
    return Capture(frames, _colmap_points(points) if points.exists() else np.zeros((0, 6)), depths)
