"""The sphere in which the object lies. Training works in the frame in which that is the unit sphere."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.images import Array
from viewbench.geometry.cameras import Camera

FILL = 0.92  # of the largest sphere that a typical view shows whole
LEAST_SPREAD = 0.02  # of the views' directions: the mean squared sine of their angles to any one axis
CLOUD = "object_point_cloud.ply"  # as the released code's captures have


@dataclass(frozen=True, eq=False)
class Bounds:
    centre: Array
    radius: float

    @classmethod
    def of(
        cls, capture: Path, cameras: list[Camera], centre: ArrayLike | None = None, radius: float | None = None
    ) -> Self:
        """By default round the capture's cloud of the object, or else the point at which the cameras aim."""
        eyes, axes = np.array([c.position for c in cameras]), np.array([c.camera_to_world[:3, 2] for c in cameras])
        if centre is None and (capture / CLOUD).is_file():
            with reading(capture / CLOUD, "a point cloud"):
                cloud: Any = trimesh.load(capture / CLOUD, process=False)
                centre = cloud.bounds.mean(0)
                radius = radius or float(np.linalg.norm(cloud.vertices - centre, axis=1).max())
            if not 0 < radius < np.linalg.norm(eyes - centre, axis=1).min():
                raise ViewbenchError(f"{capture / CLOUD}: gives a sphere of radius {radius:.3g}; crop it to the object")
        if centre is None:
            across = np.eye(3) - axes[:, :, None] * axes[:, None]
            if np.linalg.eigvalsh(across.mean(0))[0] < LEAST_SPREAD:
                raise ViewbenchError(f"{capture}: its cameras all look one way; it takes views from round the object")
            centre = np.linalg.solve(across.sum(0), np.einsum("nij,nj->i", across, eyes))
        if not np.median((((middle := np.array(centre, float)) - eyes) * axes).sum(1)) > 0:
            raise ViewbenchError(f"{capture}: the object's centre lies behind the cameras, which should look at it")
        slopes = [min(c.width / c.intrinsics[0, 0], c.height / c.intrinsics[1, 1]) / 2 for c in cameras]
        distances = np.linalg.norm(eyes - middle, axis=1)
        if radius is not None and not 0 < radius < np.median(distances):
            raise ViewbenchError(
                f"{capture}: the radius must lie between 0 and the cameras' distance, {np.median(distances):.3g}"
            )
        return cls(middle, radius or FILL * float(np.median(distances * np.sin(np.arctan(slopes)))))
