"""Shapes whose meshing has a known answer, and their painted views."""

import numpy as np
import trimesh
from helpers import cast_views

from viewbench.core.images import to_bytes
from viewbench.datasets.sixview import COLOUR
from viewbench.eval.meshes import surfaces
from viewbench.eval.protocols import mesh_rules
from viewbench.geometry.raycast import first_hits


def ball(radius=0.3, centre=(0, 0, 0), level=4):
    return trimesh.creation.icosphere(level, radius).apply_translation(centre)


def dome():
    return (
        ball(0.35).intersection(trimesh.creation.box(bounds=[(-1, -1, 0), (1, 1, 1)])).apply_translation((0, 0, -0.17))
    )


def bowl():
    """Open towards the front camera."""
    return dome().difference(ball(0.3, (0, 0, -0.17))).apply_scale([-1, 1, -1])


def ring():
    return trimesh.creation.torus(0.27, 0.08, 48, 24)


def dented_box():
    return trimesh.creation.box([0.55] * 3).difference(ball(0.2, (0, 0, 0.38)))


def paint_at(points):
    """A colour for each place, which no turn or mirror image keeps."""
    return np.clip(0.5 + 0.9 * points + 0.15 * np.sin(25 * points[:, [1, 2, 0]]), 0, 1)


def painted_views(mesh, size, camera="orthographic"):
    """Antialiased, and coloured by `paint_at`."""
    views = cast_views(mesh, 2 * size, camera=camera)
    hit, points, _ = first_hits(mesh, views.cameras)
    views.pixels[COLOUR, hit, :3] = to_bytes(paint_at(points))
    return views.resized(size)


def chamfer(mesh, truth):
    clouds = surfaces.sample(mesh, 30_000, "prediction"), surfaces.sample(truth, 30_000, "truth")
    return surfaces.compare(*clouds, mesh_rules("viewbench")[1])["chamfer"]


def welded(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces)
