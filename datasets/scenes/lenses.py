"""Resample a photo as a pinhole camera would have taken it."""

from dataclasses import replace

import cv2
import numpy as np
import pycolmap

from viewbench.core.images import Array
from viewbench.datasets.scenes.capture import Lens
from viewbench.geometry.cameras import Camera

ZOOMS = 1.002 ** np.arange(350)  # up to 2


def undistort(rgba: Array, camera: Camera, lens: Lens) -> tuple[Array, Camera]:
    """Keep the size and the principal point, and zoom in just enough to leave no empty border."""
    model = pycolmap.Camera.create_from_model_name(0, lens.model, 1.0, 1, 1)
    model.params = [*[1.0] * len(model.focal_length_idxs()), 0.0, 0.0, *lens.terms]
    focal, centre = camera.intrinsics.diagonal()[:2], camera.intrinsics[:2, 2]

    def sources(pixels: Array, zoom: float) -> Array:
        plane = (pixels.reshape(-1, 2) - centre) / (focal * zoom)
        found: Array = model.img_from_cam(np.column_stack([plane, np.ones(len(plane))])) * focal + centre
        return found.reshape(pixels.shape)

    pixels = camera.pixel_centres()
    border, size = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), np.array(rgba.shape[1::-1])
    zoom = next((z for z in ZOOMS if (np.abs(sources(border, z) - size / 2) <= size / 2).all()), None)
    if zoom is None:
        raise ValueError(f"the {lens.model} terms {lens.terms} bend most of the picture out of its frame")
    table = (sources(pixels, zoom) - 0.5).astype(np.float32)  # OpenCV puts the first pixel's centre at 0
    straight = cv2.remap(rgba, table[..., 0], table[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return straight, replace(camera, intrinsics=camera.intrinsics * (zoom, zoom, 1))
