"""Try-on without learning. Each baseline draws over the one before, under the head, hands and lower body."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from viewbench.core.images import Array, to_bytes, to_floats
from viewbench.datasets.tryon.keypoints import ARMS, HIPS, JOINTS, NECK, ON_TORSO
from viewbench.datasets.tryon.preprocessing import Pair

SHOULDERS, ELBOWS, _ = zip(*ARMS, strict=True)
SPLINE_GRID = 64  # it is evaluated on no more cells a side


def _over(below: Array, rgb: Array, cover: Array) -> Array:
    blended: Array = below + cover[..., None] * (rgb - below)
    return blended


def _garment(pair: Pair) -> Array:
    return to_floats(np.dstack([pair.pictures["garment"], pair.pictures["garment_mask"]]))


def _silhouette(pose: Array, size: int) -> Array:
    shape, places = np.zeros((size, size), np.uint8), np.rint(pose[:, :2] * size).astype(np.int32)
    corners = [joint for joint in (ARMS[0][0], ARMS[1][0], HIPS[1], HIPS[0]) if pose[joint, 2]]
    thickness = max(1, round(0.09 * size))
    if corners:
        cv2.fillPoly(shape, [places[corners]], 255)
        cv2.polylines(shape, [places[corners]], True, 255, thickness)
    for arm in ARMS:
        cv2.polylines(shape, [places[[joint for joint in arm if pose[joint, 2]]]], False, 255, thickness)
    return to_floats(shape)


def _dressed(pair: Pair, *layers: Array) -> Array:
    """The blanked box takes the border's colour, and the body's outline the garment's mean."""
    agnostic = to_floats(pair.pictures["agnostic"])
    garment = _garment(pair)
    kept = pair.pictures["agnostic_mask"] == 255
    border = np.concatenate([agnostic[[0, -1]], agnostic[:, [0, -1]].swapaxes(0, 1)]).reshape(-1, 3)
    known = np.concatenate([kept[[0, -1]], kept[:, [0, -1]].T]).ravel()
    wall = np.median(border[known], 0) if known.any() else np.ones(3)
    mean = np.average(garment[..., :3].reshape(-1, 3), 0, garment[..., 3].ravel() + 1e-9)
    picture = _over(np.broadcast_to(wall, agnostic.shape), mean, _silhouette(pair.poses[0], len(kept)))
    for layer in layers:
        picture = _over(picture, layer[..., :3], np.clip(4 * layer[..., 3] - 3, 0, 1))  # its rim is mixed with grey
    return to_bytes(np.where(kept[..., None], agnostic, picture))


def mean_colour(pair: Pair) -> Array:
    return _dressed(pair)


def paste(pair: Pair) -> Array:
    return _dressed(pair, _garment(pair))


def _warped(pair: Pair, anchors: Array, smoothing: float) -> Array:
    """A spline through those anchors whose joints both poses have. With too few, the garment stays where it is."""
    garment, known = _garment(pair), (np.abs(anchors) @ (1 - pair.poses[..., 2].T)).max(1) < 1e-6
    person, source = anchors[known] @ pair.poses[..., :2].astype(float)
    if len(person) < 3 or np.linalg.matrix_rank(person - person.mean(0), 1e-6) < 2:
        return paste(pair)
    spline = RBFInterpolator(person, source - person, smoothing=smoothing)

    def centres(count: int) -> Array:
        return (np.moveaxis(np.indices((count, count))[::-1], 0, -1) + 0.5) / count

    size = len(garment)
    shifts = spline((coarse := centres(min(size, SPLINE_GRID))).reshape(-1, 2)).reshape(coarse.shape)
    places = (centres(size) + cv2.resize(shifts, (size, size))) * size - 0.5
    return _dressed(pair, cv2.remap(garment, places.astype(np.float32), None, cv2.INTER_CUBIC))


def thin_plate(pair: Pair) -> Array:
    """A wrist that has crossed the body would fold the spline."""
    return _warped(pair, np.eye(JOINTS)[[NECK, *SHOULDERS, *ELBOWS, *HIPS]], 0.02)


def dense_spline(pair: Pair) -> Array:
    """It knows as much of the torso as a model's pose maps do."""
    return _warped(pair, np.concatenate([ON_TORSO, np.eye(JOINTS)[list(ELBOWS)]]), 0.002)


BASELINES: dict[str, Callable[[Pair], Array]] = {
    "dense-spline": dense_spline,
    "thin-plate": thin_plate,
    "paste": paste,
    "mean-colour": mean_colour,
}
