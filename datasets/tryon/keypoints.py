"""A pose is 18 joints x (x, y, whether it was found), in OpenPose's COCO order. A missing joint is all zeros."""

from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import read_json
from viewbench.core.images import Array

JOINTS = 18
NOSE, NECK = 0, 1
ARMS = (2, 3, 4), (5, 6, 7)  # the person's right and left: shoulder, elbow, wrist
HIPS = 8, 11
UPPER_BODY = [NECK, *ARMS[0], *ARMS[1], *HIPS]
MIRRORED = [0, 1, 5, 6, 7, 2, 3, 4, 11, 12, 13, 8, 9, 10, 15, 14, 17, 16]
IN_BODY_25 = [*range(8), *range(9, 19)]
DRESSCODE_FRAME = 384, 512  # its keypoints are in these pixels, whatever the photo's size

AT_REST = np.zeros((JOINTS, 3), np.float32)
AT_REST[UPPER_BODY] = [
    (0.5, 0.3, 1), (0.36, 0.3, 1), (0.29, 0.49, 1), (0.26, 0.67, 1), (0.64, 0.3, 1), (0.71, 0.49, 1), (0.74, 0.67, 1),
    (0.41, 0.74, 1), (0.59, 0.74, 1),
]  # fmt: skip


def _anchors() -> tuple[Array, Array]:
    """Places on the body, as weights of the joints: a grid on the torso, and a row along each arm."""
    one, (right, left), u = np.eye(JOINTS), (arm[0] for arm in ARMS), np.linspace(0, 1, 5)[:, None]
    neck = one[NECK] - (one[right] + one[left]) / 2  # off the middle when the body turns
    shoulders = (1 - u) * one[right] + u * one[left]
    hips = (1.2 - 1.4 * u) * one[HIPS[0]] + (1.4 * u - 0.2) * one[HIPS[1]]
    arms = [(1 - t) * one[arm[k]] + t * one[arm[k + 1]] for arm in ARMS for k in (0, 1) for t in (1 / 3, 2 / 3, 1)]
    return (np.linspace(shoulders, hips, 6) + 4 * u * (1 - u) * neck).reshape(-1, JOINTS), np.array(arms)


ON_TORSO, ON_ARMS = _anchors()


def read_pose(path: Path, width: int, height: int) -> Array:
    """In the pixels of a photo of that size: the most confident person of OpenPose's JSON, or DressCode's."""
    record = read_json(path)
    with reading(path, "keypoints"):
        if "keypoints" in record:
            joints = np.reshape(record["keypoints"], (-1, 4))[:, :3] * (*np.divide((width, height), DRESSCODE_FRAME), 1)
        else:
            people = [np.reshape(each["pose_keypoints_2d"], (-1, 3)) for each in record["people"]]
            joints = max(people, key=lambda each: each[:, 2].sum(), default=np.zeros((JOINTS, 3)))
        joints = np.asarray(joints if len(joints) else np.zeros((JOINTS, 3)), np.float32)
    if len(joints) not in (JOINTS, 25):
        raise ViewbenchError(f"{path}: has {len(joints)} joints; OpenPose's COCO model has 18, and BODY_25 has 25")
    joints = joints[IN_BODY_25] if len(joints) == 25 else joints
    found = np.isfinite(joints).all(1) & (joints[:, 2] > 0) & (joints[:, :2] > 0).any(1)
    if found.any() and not 1 < joints[found, :2].max() < 1.5 * max(width, height):
        raise ViewbenchError(f"{path}: its joints are not in the pixels of a {width} x {height} photo")
    return np.where(found[:, None], np.column_stack([joints[:, :2], found]), 0).astype(np.float32)


def fitted_pose(mask: Array) -> Array:
    """For a garment with no joints: a body at rest, fitted to its height, and to its width at the hem. In pixels."""
    (rows, columns), pose = np.nonzero(mask), AT_REST.copy()
    if not len(rows):
        return 0 * pose
    top, bottom = rows.min(), rows.max() + 1
    left, right = np.quantile(columns[rows >= bottom - max(1, 0.1 * (bottom - top))], [0.02, 0.98]) + (0, 1)
    rest = (AT_REST[UPPER_BODY, :2] - (0.5, 0.74)) / (0.29, 0.49)  # in the hem's widths, and the garment's heights
    pose[UPPER_BODY, :2] = rest * (right - left, bottom - top) + ((left + right) / 2, bottom)
    return pose


def with_hips(pose: Array) -> Array:
    """Half-length photos often lack them. They are put below the shoulders, as on a body at rest."""
    pose, (right, left) = pose.copy(), pose[[arm[0] for arm in ARMS]]
    if right[2] and left[2]:
        across = left[:2] - right[:2]
        down = np.array([-across[1], across[0]]) * (1 if across[0] > 0 else -1)
        for hip, share in zip(HIPS, (0.18, 0.82), strict=True):
            pose[hip] = pose[hip] if pose[hip, 2] else (*(right[:2] + share * across + 1.57 * down), 1)
    return pose


def mirrored(poses: Array) -> Array:
    """Of poses in [0, 1]."""
    flipped: Array = poses[..., MIRRORED, :].copy()
    flipped[..., 0] = flipped[..., 2] - flipped[..., 0]
    return flipped


def shared_joints(first: Array, second: Array) -> list[int]:
    return [joint for joint in UPPER_BODY if first[joint, 2] and second[joint, 2]]


def pose_difference(person: Array, garment: Array) -> float | None:
    """The RMS distance between the upper body's joints, with each set centred and scaled to an RMS radius of 1.

    None if they share fewer than three joints.
    """
    if len(joints := shared_joints(person, garment)) < 3:
        return None
    first, second = (each[joints, :2] - each[joints, :2].mean(0) for each in (person, garment))
    return float(np.linalg.norm(first / (np.linalg.norm(first) or 1) - second / (np.linalg.norm(second) or 1)))
