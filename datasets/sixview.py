"""Six-view folders: colour and normal pictures of one object from the six cameras of the rig."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.files import read_record, visible_files, write_record
from viewbench.core.images import Array, composite, read_rgba, resize, to_bytes, to_floats, write_image
from viewbench.geometry.cameras import FLIP_YZ, VIEWS, Camera, CameraType, six_view_rig

DOMAINS = ("normals", "rgb")  # the order of the domain axis, everywhere
NORMALS, COLOUR = 0, 1
DEPTH_UNIT = 10 / 65535  # world units per step of a 16-bit depth picture, in which 0 is the background


def view_path(folder: Path, kind: str, view: str) -> Path:
    return folder / f"{kind}_000_{view}.png"


def list_view_folders(folder: Path) -> dict[str, Path]:
    """The six-view folders under a folder, by id."""
    fronts = [file for file in visible_files(folder) if file == view_path(file.parent, "rgb", VIEWS[0])]
    return {file.parent.relative_to(folder).as_posix(): file.parent for file in fronts}


def recorded_camera(folder: Path) -> CameraType:
    """Which rig a folder's cameras.json describes."""
    with reading(file := folder / "cameras.json", "a rig"):
        record = read_record(file, "six-views")
        found = [Camera.from_json(record["cameras"][view]) for view in VIEWS]
    camera: CameraType = "orthographic" if found[0].orthographic else "perspective"
    for view, theirs, ours in zip(VIEWS, found, six_view_rig(found[0].width, camera), strict=True):
        if not all(np.allclose(vars(theirs)[k], vars(ours)[k], atol=1e-4) for k in ("world_to_camera", "intrinsics")):
            raise ViewbenchError(f"{file}: its {view} camera is not that of the {camera} six-view rig")
    if record.get("normal_frame") != "front":
        raise ViewbenchError(f"{file}: its normals are not in the front camera's frame")
    return camera


def _cut_out(rgb: Array, coverage: Array) -> Array:
    """RGBA bytes that look like `rgb` over white."""
    alpha = to_bytes(coverage)[..., None]
    straight = 1 - (1 - rgb) / np.maximum(to_floats(alpha), 1 / 255)
    return np.concatenate([to_bytes(straight), alpha], -1)


@dataclass(frozen=True, eq=False)
class SixViews:
    pixels: Array  # domain x view x size x size x RGBA, bytes
    camera: CameraType = "orthographic"

    @property
    def size(self) -> int:
        return int(self.pixels.shape[2])

    @property
    def cameras(self) -> list[Camera]:
        return six_view_rig(self.size, self.camera)

    @property
    def masks(self) -> Array:
        """The share of each pixel that the object covers."""
        return to_floats(self.pixels[NORMALS, ..., 3])

    @property
    def normals(self) -> Array:
        """Unit vectors in the front camera's frame."""
        vectors = 2 * to_floats(self.pixels[NORMALS, ..., :3]) - 1
        unit: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)  # no byte decodes to 0
        return unit

    @property
    def colours(self) -> Array:
        return to_floats(self.pixels[COLOUR, ..., :3])

    def over_white(self) -> Array:
        return composite(self.pixels)

    def from_own_frames(self) -> "SixViews":
        """Take each view's normals to be in its own camera's frame, and turn them into the front camera's."""
        turns = np.array([(FLIP_YZ @ camera.world_to_camera)[:3, :3] for camera in self.cameras], np.float32)
        pixels = self.pixels.copy()
        pixels[NORMALS, ..., :3] = to_bytes((self.normals @ turns[:, None] + 1) / 2)
        return SixViews(pixels, self.camera)

    def resized(self, size: int) -> "SixViews":
        if size == self.size:
            return self
        pixels = [[resize(picture, size, size) for picture in domain] for domain in self.pixels]
        return SixViews(np.array(pixels), self.camera)

    @classmethod
    def from_white(cls, rgb: Array, camera: CameraType = "orthographic") -> Self:
        """Cut out float pictures that were drawn on white, so that `over_white` gives them back.

        White is no unit normal, so the normal maps show the silhouette, even of a white object. A pixel's coverage
        is its distance from white, as a share of the largest such distance nearby.
        """
        from scipy.ndimage import maximum_filter

        rgb = np.clip(rgb, 0, 1)
        distance = np.linalg.norm(1 - rgb[NORMALS], axis=-1)
        least = (np.sqrt(3) - 1) / 2  # from white to the nearest encoded unit vector
        darkness = (1 - rgb).max(-1)
        reference = np.maximum(maximum_filter(distance, size=(1, 3, 3)), least)
        # Where a bright normal meets a dark one inside the object, the ratio alone would open a crack.
        inside = ~maximum_filter(distance < least / 2, size=(1, 3, 3))
        return cls(_cut_out(rgb, np.maximum(np.where(inside, 1, distance / reference), darkness)), camera)

    def repainted(self, rgb: Array) -> "SixViews":
        """With other pictures over white inside these masks. Where those are darker than a mask allows, it grows."""
        rgb = np.where(self.pixels[..., 3:] > 0, np.clip(rgb, 0, 1), 1)
        return SixViews(_cut_out(rgb, np.maximum(to_floats(self.pixels[..., 3]), (1 - rgb).max(-1))), self.camera)

    @classmethod
    def read(cls, folder: Path, camera: CameraType = "orthographic", suffix: str = ".png") -> Self:
        """`camera` is for a folder without cameras.json. Opaque pictures are taken to be drawn on white."""
        if not folder.is_dir():
            raise ViewbenchError(f"{folder}: no such folder")
        paths = [view_path(folder, domain, view).with_suffix(suffix) for domain in DOMAINS for view in VIEWS]
        if missing := [path.name for path in paths if not path.is_file()]:
            raise ViewbenchError(f"{folder}: not a six-view folder; it lacks {some(missing)}")
        if (folder / "cameras.json").exists():
            camera = recorded_camera(folder)
        pictures = [read_rgba(path) for path in paths]
        size = len(pictures[0])
        for path, picture in zip(paths, pictures, strict=True):
            if picture.shape[:2] != (size, size):
                height, width = picture.shape[:2]
                raise ViewbenchError(f"{path}: is {width} x {height}; all twelve must be square and of one size")
        pixels = np.stack(pictures).reshape(len(DOMAINS), len(VIEWS), size, size, 4)
        return (
            cls.from_white(composite(pixels), camera) if pixels[NORMALS, ..., 3].min() == 255 else cls(pixels, camera)
        )

    def write(self, folder: Path) -> None:
        for domain, pictures in zip(DOMAINS, self.pixels, strict=True):
            for view, picture in zip(VIEWS, pictures, strict=True):
                write_image(view_path(folder, domain, view), picture)
        cameras = {view: camera.to_json() for view, camera in zip(VIEWS, self.cameras, strict=True)}
        write_record(folder / "cameras.json", "six-views", {"normal_frame": "front", "cameras": cameras})
