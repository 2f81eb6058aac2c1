"""Cameras, and the six-view rig. docs/conventions.md draws the frames."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from viewbench.core.images import Array

AZIMUTHS = {"front": 0, "front_right": 45, "right": 90, "back": 180, "left": 270, "front_left": 315}
VIEWS = tuple(AZIMUTHS)
NEW_VIEWS = ((22.5, 30), (135, 15), (247.5, -20))  # azimuth and elevation
CameraType = Literal["orthographic", "perspective"]
ORTHO_WIDTH = 1.35
SPANS = {"orthographic": ORTHO_WIDTH, "perspective": 32 / 35}  # of the picture; in perspective, at a depth of 1
RIG_DISTANCES = {"orthographic": 2.0, "perspective": 1.3}

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]

# Right-multiplying a camera-to-world pose by this swaps OpenGL's camera axes for OpenCV's, or back.
FLIP_YZ = np.diag([1.0, -1.0, -1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Camera:
    """OpenCV axes: x right, y down, z forward. The centre of the first pixel is (0.5, 0.5)."""

    world_to_camera: Array  # 4 x 4
    intrinsics: Array  # 3 x 3; an orthographic camera's focal length is in pixels per world unit
    width: int
    height: int
    orthographic: bool = False

    @property
    def camera_to_world(self) -> Array:
        return np.linalg.inv(self.world_to_camera)

    @property
    def position(self) -> Array:
        return self.camera_to_world[:3, 3]

    def resized(self, width: int, height: int) -> Self:
        scale = np.array([[width / self.width], [height / self.height], [1]])
        return replace(self, intrinsics=self.intrinsics * scale, width=width, height=height)

    def project(self, points: Array) -> tuple[Array, Array]:
        """Pixel coordinates (x, y) and depths of world points."""
        local = points @ self.world_to_camera[:3, :3].T + self.world_to_camera[:3, 3]
        plane = local[..., :2] if self.orthographic else local[..., :2] / local[..., 2:]
        return plane @ self.intrinsics[:2, :2].T + self.intrinsics[:2, 2], local[..., 2]

    def unproject(self, pixels: Array, depths: Array) -> Array:
        plane = (pixels - self.intrinsics[:2, 2]) @ np.linalg.inv(self.intrinsics[:2, :2]).T
        local = np.concatenate([plane if self.orthographic else plane * depths[..., None], depths[..., None]], -1)
        pose = self.camera_to_world
        points: Array = local @ pose[:3, :3].T + pose[:3, 3]
        return points

    def pixel_centres(self) -> Array:
        return np.stack(np.meshgrid(np.arange(0.5, self.width), np.arange(0.5, self.height)), -1)

    def rays(self) -> tuple[Array, Array]:
        """The origin and unit direction of each pixel's ray, height x width x 3."""
        pixels, ones = self.pixel_centres(), np.ones((self.height, self.width))
        origins = self.unproject(pixels, 0 * ones)
        directions = self.unproject(pixels, ones) - origins
        return origins, directions / np.linalg.norm(directions, axis=-1, keepdims=True)

    def to_json(self) -> dict[str, Any]:
        return {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in vars(self).items()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**{**fields, **{key: np.array(fields[key], float) for key in ("world_to_camera", "intrinsics")}})


def intrinsics(fx: float, fy: float, cx: float, cy: float) -> Array:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def look_at(position: ArrayLike, target: ArrayLike = (0, 0, 0)) -> Array:
    """The world-to-camera matrix of an upright camera, in a world with y up."""
    eye = np.asarray(position, float)
    forward = np.asarray(target) - eye
    right = np.cross(forward, (0, 1, 0))
    axes = np.stack([right, np.cross(forward, right), forward])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([axes, -axes @ eye])
    return matrix


def orbit(azimuth: float, elevation: float, distance: float) -> Array:
    """A point on a sphere. Angles are in degrees; azimuth runs from +z towards +x."""
    a, e = np.radians([azimuth, elevation])
    point: Array = distance * np.array([np.sin(a) * np.cos(e), np.sin(e), np.cos(a) * np.cos(e)])
    return point


def upright(up: Axis) -> Array:
    """The least turn that brings an axis to +y. With z up, -y comes to the front, as in Blender."""
    about_x, about_z = [[1, 0, 0], [0, 0, -1], [0, 1, 0]], [[0, -1, 0], [1, 0, 0], [0, 0, 1]]
    quarters = {"y": 0, "-z": 1, "-y": 2, "z": 3, "x": 1, "-x": 3}[up]
    return np.linalg.matrix_power(np.array(about_z if "x" in up else about_x, float), quarters)


def six_view_rig(resolution: int, camera: CameraType = "orthographic") -> list[Camera]:
    """The one definition of the cameras that rendering, fusion and scoring share. The world is the front view's."""
    focal, centre = resolution / SPANS[camera], resolution / 2
    lens = intrinsics(focal, focal, centre, centre)
    poses = [look_at(orbit(azimuth, 0, RIG_DISTANCES[camera])) for azimuth in AZIMUTHS.values()]
    return [Camera(pose, lens, resolution, resolution, camera == "orthographic") for pose in poses]


def new_view_rig(resolution: int) -> list[Camera]:
    """Orthographic cameras between, above and below the six, from which meshes are judged."""
    front = six_view_rig(resolution)[0]
    poses = [look_at(orbit(a, e, RIG_DISTANCES["orthographic"])) for a, e in NEW_VIEWS]
    return [replace(front, world_to_camera=pose) for pose in poses]
