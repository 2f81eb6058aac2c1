"""Starting points for a capture that has none."""

import numpy as np

from viewbench.core.images import Array, composite, to_floats
from viewbench.core.seeds import rng
from viewbench.geometry.cameras import Camera

POINTS, DEPTHS, NEIGHBOURS, OUTLINES = 20_000, 48, 4, 16
MISMATCH = 0.15  # the most that one view can object, as it may not see the point at all


def _depth_range(poses: Array) -> tuple[float, float]:
    """Around the point that the cameras come nearest to looking at."""
    across = np.eye(3) - poses[:, :3, 2, None] * poses[:, None, :3, 2]
    focus = np.linalg.lstsq(across.sum(0), (across @ poses[:, :3, 3:]).sum(0), rcond=None)[0][:, 0]
    distance = float(np.median(((focus - poses[:, :3, 3]) * poses[:, :3, 2]).sum(1)))
    if distance <= 0:  # they look apart, or in parallel
        distance = 4 * float(np.ptp(poses[:, :3, 3], axis=0).max())
    return 0.6 * distance, 1.6 * distance


def _look(camera: Camera, rgba: Array, points: Array) -> tuple[Array, Array]:
    """The pixels on which points fall, and whether they are in the picture."""
    pixels, depths = camera.project(points)
    within = np.clip(np.nan_to_num(pixels), 0, (camera.width - 0.5, camera.height - 0.5))
    x, y = np.moveaxis(within.astype(int), -1, 0)
    return to_floats(rgba[y, x]), (within == pixels).all(-1) & (depths > 0)


def guess_points(cameras: list[Camera], photos: list[Array], depth_range: tuple[float, float] | None) -> Array:
    """Put random pixels at the depth where the nearest photos, and any outlines, agree with them best."""
    poses, found = np.array([camera.camera_to_world for camera in cameras]), []
    near, far = depth_range or _depth_range(poses)
    cut_outs = [index for index, rgba in enumerate(photos) if not rgba[..., 3].all()]
    for index, (camera, rgba) in enumerate(zip(cameras, photos, strict=True)):
        random, solid = rng("points", index), np.argwhere(rgba[..., 3] > 127)
        y, x = random.choice(solid, min(len(solid), POINTS // len(cameras) + 1), replace=False).T
        steps = (np.arange(DEPTHS) + random.random((len(x), 1))) / DEPTHS
        candidates = camera.unproject(np.column_stack([x, y])[:, None] + 0.5, 1 / (steps / near + (1 - steps) / far))
        cost, colours = random.uniform(0, 0.005, steps.shape), to_floats(rgba[y, x])
        for other in np.linalg.norm(poses[:, :3, 3] - camera.position, axis=1).argsort()[1 : 1 + NEIGHBOURS]:
            seen, inside = _look(cameras[other], photos[other], candidates)
            cost += np.where(inside, np.minimum(np.abs(seen - colours[:, None]).mean(-1), MISMATCH), MISMATCH)
        for other in cut_outs[:: len(cut_outs) // OUTLINES + 1]:
            seen, inside = _look(cameras[other], photos[other], candidates)
            cost += np.where(inside, seen[..., 3] == 0, MISMATCH)
        found.append(np.column_stack([candidates[np.arange(len(x)), cost.argmin(1)], composite(colours)]))
    return np.concatenate(found)
