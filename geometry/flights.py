"""Closed camera paths, for videos."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from viewbench.core.images import Array
from viewbench.geometry.cameras import Camera, intrinsics, look_at, orbit

SMOOTHING = 12  # the concentration of the weights with which neighbours on the loop are averaged


def among(cameras: list[Camera], points: Array, frames: int) -> list[Camera]:
    """A loop of local averages of the cameras, taken in their order round their centre. It has the first one's lens.

    What is averaged is where each camera has the middle of the points, so the loop keeps its distance from them.
    """
    poses = np.array([camera.camera_to_world for camera in cameras])
    offsets = poses[:, :3, 3] - poses[:, :3, 3].mean(0)
    plane = offsets @ np.linalg.svd(offsets, full_matrices=False)[2][:2].T
    places = np.arctan2(*plane.T).argsort().argsort() / len(cameras)
    middle = np.median(points, 0)
    ahead = np.einsum("ni,nij->nj", middle - poses[:, :3, 3], poses[:, :3, :3])
    turns, path = Rotation.from_matrix(poses[:, :3, :3]), []
    for time in np.arange(frames) / frames:
        weights = np.exp(min(SMOOTHING, len(cameras)) * np.cos(2 * np.pi * (places - time)))
        pose = np.eye(4)
        pose[:3, :3] = turns.mean(weights).as_matrix()
        pose[:3, 3] = middle - pose[:3, :3] @ (weights @ ahead / weights.sum())
        path.append(replace(cameras[0], world_to_camera=np.linalg.inv(pose)))
    return path


def around(points: Array, up: Array, size: int, frames: int) -> list[Camera]:
    """A circle from which most of the points are in view."""
    centre = np.median(points, 0)
    distance = 2.6 * (float(np.percentile(np.linalg.norm(points - centre, axis=1), 95)) or 1)
    upright = np.eye(4)
    upright[:3, :3] = Rotation.align_vectors([[0, 1, 0]], [up])[0].as_matrix()
    upright[:3, 3] = -upright[:3, :3] @ centre
    lens = intrinsics(size, size, size / 2, size / 2)
    return [Camera(look_at(orbit(360 * k / frames, 15, distance)) @ upright, lens, size, size) for k in range(frames)]
