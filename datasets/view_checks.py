"""Tell whether six views are what they claim to be, and if not, what seems to be wrong."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array, to_bytes
from viewbench.core.progress import say
from viewbench.datasets.sixview import NORMALS, SixViews
from viewbench.geometry.cameras import AZIMUTHS, VIEWS, CameraType
from viewbench.geometry.hull import visual_hull
from viewbench.geometry.raycast import first_hits

LARGEST = 2048  # pixels a side
HAZE = 0.35  # a background that is not quite white has some coverage
INSPECTED_SIZE = 128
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


def _mistake(views: SixViews) -> str:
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


def _outline_fit(views: SixViews) -> float:
    """The share of the masks that their own visual hull covers."""
    masks = views.masks > 0.5
    with suppress(ViewbenchError):  # they have nothing in common
        return float(
            (first_hits(visual_hull(views.masks, views.cameras, 96), views.cameras)[0] & masks).sum() / masks.sum()
        )
    return 0.0


def likely_camera(views: SixViews) -> CameraType:
    """A generator that was given a photo draws in perspective, whatever it was trained on."""
    pixels = views.resized(min(views.size, INSPECTED_SIZE)).pixels
    flat, deep = (_outline_fit(SixViews(pixels, camera)) for camera in ("orthographic", "perspective"))
    return "perspective" if 1 - deep < (1 - flat) / 2 - 0.01 else "orthographic"  # only if clearly so


def read_checked(folder: Path, camera: CameraType | None = None) -> SixViews:
    """A user's six-view folder. Only a sheet may have empty masks."""
    views = SixViews.read(folder, camera or "orthographic")
    if views.size > LARGEST:
        raise ViewbenchError(f"{folder}: its pictures have {views.size} px a side, over the limit of {LARGEST}")
    if (empty := empty_views(views)) and not is_sheet(views):
        raise ViewbenchError(
            f"{folder}: the mask is empty in {', '.join(empty)}: the normal picture is transparent or white there"
        )
    if full := [view for view, mask in zip(VIEWS, views.masks, strict=True) if mask.mean() > 0.97]:
        raise ViewbenchError(
            f"{folder}: the mask fills the picture in {', '.join(full)}: normals need alpha, or a white background"
        )
    if camera is None and not (folder / "cameras.json").exists():
        views = SixViews(views.pixels, likely_camera(views))
        say(f"{folder}: has no cameras.json; its outlines fit {views.camera} cameras best. See --camera")
    if not in_front_frame([small := views.resized(min(views.size, INSPECTED_SIZE))]):
        raise ViewbenchError(
            f"{folder}: the normals are in the wrong frame: {_mistake(small)}. "
            "All six must be in the front camera's frame: x right, y up, z towards that camera"
        )
    return views
