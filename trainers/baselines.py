"""What can be predicted with no training."""

from dataclasses import replace

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array, composite
from viewbench.core.progress import progress
from viewbench.datasets.packed import PackedViews
from viewbench.datasets.scenes.scene import Scene, View
from viewbench.datasets.sixview import SixViews
from viewbench.geometry.cameras import VIEWS, CameraType


def _rows(train: PackedViews, camera: CameraType) -> list[int]:
    if not (rows := [row for row, each in enumerate(train.cameras) if each == camera]):
        raise ViewbenchError(f"the test views are {camera}, and no training object is rendered so")
    return rows


def mean_views(train: PackedViews, camera: CameraType) -> SixViews:
    """The mean training picture of each view and domain. On white, it is the constant with the least squared error."""
    rows = _rows(train, camera)
    total = sum(train.views(row).over_white().astype(float) for row in progress(rows, "averaging"))
    return SixViews.from_white(np.asarray(total) / len(rows), camera)


def nearest_objects(train: PackedViews, camera: CameraType, pictures: Array) -> list[int]:
    """For each RGBA input picture, the row of the training object whose front view is nearest in squared error."""
    queries, rows = composite(pictures).reshape(len(pictures), -1).astype(float), _rows(train, camera)
    fronts = (composite(train.front(row)).ravel().astype(float) for row in progress(rows, "searching"))
    return [rows[index] for index in np.argmin([front @ front - 2 * queries @ front for front in fronts], 0)]


def repeated_input(rgba: Array, camera: CameraType) -> SixViews:
    """Every view is the input picture, with normals that face its camera."""
    flat = np.concatenate([np.full_like(rgba[..., :3], (128, 128, 255)), rgba[..., 3:]], -1)
    return SixViews(np.array([[flat] * len(VIEWS), [rgba] * len(VIEWS)]), camera).from_own_frames()


def nearest_photos(scene: Scene) -> list[View]:
    """For each test view, the training photo that was taken nearest to it."""
    positions, found = np.array([view.camera.position for view in scene.train]), []
    for view in scene.test:
        photo = scene.train[np.linalg.norm(positions - view.camera.position, axis=1).argmin()]
        found.append(replace(view, rgba=photo.resized(view.camera.width, view.camera.height).rgba))
    return found
