"""From the fields to meshes. Rays are traced through the outer one, so it must be closed and smooth."""

import numpy as np
from scipy.ndimage import binary_fill_holes, gaussian_filter, label
from trimesh import Trimesh
from trimesh.smoothing import filter_taubin

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array
from viewbench.datasets.signals import shapes
from viewbench.geometry.meshes import grid_points, grid_surface
from viewbench.geometry.remeshing import remesh, twin_edges, without_crumbs

BLUR, EDGE, ROUNDS = 1.0, 1.5, 4  # the first two in cells of the grid
LEAST_VOLUME, MOST_ON_BOUNDS = 0.005, 0.4


def outer_mesh(distances: Array) -> Trimesh | None:
    """The largest piece, without cavities, in even and smooth triangles. None if the field has no inside."""
    cell, beyond = 2 / (len(distances) - 1), np.linalg.norm(grid_points(len(distances), 1), axis=-1) - 1
    field = gaussian_filter(np.maximum(distances, beyond), BLUR)  # no ray has looked outside the unit sphere
    pieces, count = label(field < 0)
    if not count:
        return None
    inside = binary_fill_holes(pieces == 1 + np.bincount(pieces.ravel())[1:].argmax())
    mesh = grid_surface(np.where(inside, -1, 1) * np.abs(field), 1)
    vertices, faces, twins = np.array(mesh.vertices), np.array(mesh.faces), twin_edges(mesh.faces)
    for _ in range(ROUNDS):
        vertices, faces, twins = remesh(vertices, faces, twins, EDGE * cell)
        vertices = filter_taubin(Trimesh(vertices, faces, process=False), 0.5, 0.53, 10).vertices
    return without_crumbs(Trimesh(vertices, faces, process=False))


def inner_mesh(distances: Array, shell: Trimesh, margin: float) -> Trimesh | None:
    """What lies deeper in the shell than `margin`, without cavities. None if nothing does."""
    inside, field = distances < 0, distances.copy()
    if inside.any():
        depths = -shapes.distances(shell, grid_points(len(distances), 1)[inside], 2 * margin) * 2 * margin
        field[inside] = np.maximum(distances[inside], margin - depths)
    inside = binary_fill_holes(field < 0)
    return grid_surface(np.where(inside, -1, 1) * np.abs(field), 1) if inside.any() else None


def checked(mesh: Trimesh | None) -> Trimesh:
    if mesh is None or mesh.volume < LEAST_VOLUME:
        cause = "found no object, or a tiny one; check the centre and radius, and that the surroundings have texture"
    elif not mesh.is_volume:
        cause = "gave a surface that is not watertight; try another seed"
    elif (share := (np.linalg.norm(mesh.vertices, axis=1) > 0.97).mean()) > MOST_ON_BOUNDS:
        cause = f"filled its sphere ({share:.0%} of the surface lies on it); give a larger radius, or more steps"
    else:
        return mesh
    raise ViewbenchError(f"there is no shell to trace: stage 1 {cause}")
