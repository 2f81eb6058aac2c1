"""Read a six-view folder that a user gives, and refuse one that no mesher could make sense of."""

from contextlib import suppress
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.progress import say
from viewbench.datasets.sixview import SixViews
from viewbench.datasets.view_checks import empty_views, frame_mistake, in_front_frame, is_sheet
from viewbench.geometry.cameras import VIEWS, CameraType
from viewbench.geometry.hull import visual_hull
from viewbench.geometry.raycast import first_hits

LARGEST = 2048  # pixels a side
INSPECTED_SIZE = 128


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
            f"{folder}: the normals are in the wrong frame: {frame_mistake(small)}. "
            "All six must be in the front camera's frame: x right, y up, z towards that camera"
        )
    return views
