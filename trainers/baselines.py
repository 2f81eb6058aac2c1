"""What can be predicted with no training."""

from dataclasses import replace

import numpy as np

from viewbench.core.images import Array, composite
from viewbench.datasets.packed import PackedViews
from viewbench.datasets.scenes.scene import Scene, View
from viewbench.datasets.sixview import COLOUR, SixViews

CHUNK = 64  # objects in memory at once


def mean_views(train: PackedViews) -> SixViews:
    """The mean training picture of each view and domain. On white, it is the constant with the least squared error."""
    total = sum(composite(train.pixels[at : at + CHUNK]).sum(0, dtype=float) for at in range(0, len(train.ids), CHUNK))
    return SixViews.from_white(np.asarray(total) / len(train.ids))


def nearest_objects(train: PackedViews, pictures: Array) -> Array:
    """For each RGBA input picture, the index of the training object whose front view is nearest in squared error."""
    queries, distances = composite(pictures).reshape(len(pictures), -1).astype(float), []
    for at in range(0, len(train.ids), CHUNK):
        fronts = composite(train.pixels[at : at + CHUNK, COLOUR, 0]).reshape(-1, queries.shape[1]).astype(float)
        distances.append(np.square(fronts).sum(1)[:, None] - 2 * fronts @ queries.T)
    nearest: Array = np.concatenate(distances).argmin(0)
    return nearest


def nearest_photos(scene: Scene) -> list[View]:
    """For each test view, the training photo that was taken nearest to it."""
    positions, found = np.array([view.camera.position for view in scene.train]), []
    for view in scene.test:
        photo = scene.train[np.linalg.norm(positions - view.camera.position, axis=1).argmin()]
        found.append(replace(view, rgba=photo.resized(view.camera.width, view.camera.height).rgba))
    return found
