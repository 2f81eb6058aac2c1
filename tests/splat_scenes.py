"""Scenes rendered from known splats."""

from dataclasses import replace

import numpy as np

from viewbench.core.images import to_bytes
from viewbench.datasets.scenes.scene import Scene, View
from viewbench.geometry.cameras import Camera, intrinsics, look_at, orbit
from viewbench.models.gaussians import Gaussians


def solid(points, shrink=1.0):
    splats = Gaussians.from_points(points)
    return replace(splats, logits=splats.logits + 5, log_scales=splats.log_scales - shrink)


def photograph(splats, name, camera, cut_out=False):
    picture, alpha, _ = splats.rasterise(camera, splats.harmonics, sh_degree=splats.sh_degree)
    rgba = [picture / alpha.clamp(min=1e-6), alpha] if cut_out else [picture, 1 + 0 * alpha]
    return View(name, camera, to_bytes(np.dstack(rgba)))


def cloud_scene(cut_out=False):
    random = np.random.default_rng(0)
    points = np.column_stack([random.uniform(-0.7, 0.7, (150, 3)), random.uniform(0, 1, (150, 3))])
    cameras = [Camera(look_at(orbit(8 * k, 15 * (k % 3), 3)), intrinsics(60, 60, 24, 20), 48, 40) for k in range(17)]
    views = [photograph(solid(points), f"v{k:02d}", camera, cut_out) for k, camera in enumerate(cameras)]
    return Scene([view for k, view in enumerate(views) if k % 8 != 4], views[4::8], points[:60])


def ball(count=1500):
    """Points on an opaque ball with a pattern that differs all round."""
    directions = np.random.default_rng(0).normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.column_stack([0.8 * directions, 0.5 + 0.45 * np.sin(5 * directions[:, [1, 2, 0]] + 2 * directions)])
