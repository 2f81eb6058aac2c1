"""Tell whether six views are what they claim to be, and if not, what seems to be wrong."""

from collections.abc import Sequence

import numpy as np

from viewbench.core.images import Array, to_bytes
from viewbench.datasets.sixview import NORMALS, SixViews
from viewbench.geometry.cameras import AZIMUTHS, VIEWS

HAZE = 0.35  # a background that is not quite white has some coverage
# What the stored (x, y, z) would be multiplied by, to mend each mistake.
MISTAKES = {
    "have y pointing down, as in DirectX": np.diag([1, -1, 1]),
    "have x pointing left": np.diag([-1, 1, 1]),
    "have z pointing away from the camera": np.diag([1, 1, -1]),
    "have y down and z away from the camera, as in OpenCV": np.diag([1, -1, -1]),
    "point into the object": -np.eye(3),
    "be in a world frame with z up, such as Blender's": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "have red and blue exchanged": np.eye(3)[::-1],
}


def _evidence(views: SixViews) -> Array:
    """For each view: how squarely the normals face the camera, and how far those on the outline point outwards."""
    turns = np.array([camera.world_to_camera[:3, :3] for camera in views.cameras])
    local, masks = np.einsum("vij,vyxj->vyxi", turns, views.normals), views.masks
    masks = masks * (masks > HAZE)
    inwards = np.moveaxis(np.gradient(masks, axis=(2, 1)), 0, -1)
    facing = -(local[..., 2] * masks).sum((1, 2)) / (masks.sum((1, 2)) + 1e-9)
    outwards = -(local[..., :2] * inwards * masks[..., None]).sum((1, 2)) / (np.abs(inwards).sum((1, 2)) + 1e-9)
    return np.column_stack([facing, outwards])


def in_front_frame(sample: Sequence[SixViews]) -> bool:
    evidence = np.mean([_evidence(views) for views in sample], 0)
    facing, *outwards = evidence[evidence.any(1)].T  # an empty view tells nothing
    return bool(facing.min(initial=1) > 0.2 and np.mean(outwards, 1).min() > -0.02)


def frame_mistake(views: SixViews) -> str:
    """The reading under which the normals make most sense."""
    readings = {"be in each view's own camera frame": views.from_own_frames()}
    for name, matrix in MISTAKES.items():
        pixels = views.pixels.copy()
        pixels[NORMALS, ..., :3] = to_bytes((views.normals @ matrix + 1) / 2)
        readings[name] = SixViews(pixels, views.camera)
    fitting = {name: _evidence(each).sum() for name, each in readings.items() if in_front_frame([each])}
    if not fitting:
        return "they do not face their cameras and point outwards, as when the views are in another order"
    return f"they seem to {max(fitting, key=fitting.__getitem__)}"


def empty_views(views: SixViews) -> list[str]:
    return [view for view, mask in zip(VIEWS, views.masks, strict=True) if mask.max() <= 0.5]


def is_sheet(views: SixViews) -> bool:
    """Whether two opposite views alone are empty, as when they see it edge-on."""
    empty = empty_views(views)
    return len(empty) == 2 and AZIMUTHS[empty[1]] - AZIMUTHS[empty[0]] == 180
