"""Colour a mesh from the views: first its vertices, and then a UV texture over those."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor
from trimesh import Trimesh

from viewbench.core.images import Array, to_floats
from viewbench.geometry.atlas import unwrap
from viewbench.geometry.cameras import Camera
from viewbench.geometry.meshes import coloured, textured
from viewbench.rendering.meshes.raster import Raster, Rig, take, tensors_of, unit
from viewbench.rendering.meshes.visibility import visibility

SURE = 0.05  # the sum of weights below which a texel leans on the vertex colours
SHARPNESS = 4  # the power of the cosine in a view's weight
CLIFF = 6  # pixels of depth between neighbours, at which one surface is taken to hide another
POINTS_AT_ONCE = 2**16
LAYERS = 4  # tries at parting a chart that lies over itself


class Projector:
    """Casts the colour views, RGBA bytes, on a mesh."""

    def __init__(
        self, mesh: Trimesh, pictures: Array, cameras: list[Camera], view_weights: Array, device: torch.device
    ) -> None:
        size, self.mesh = pictures.shape[1], mesh
        self.rig = rig = Rig.of([camera.resized(size, size) for camera in cameras], device)
        vertices, faces = tensors_of(mesh, device)
        self.surface = torch.cat([vertices, vertices.new_tensor(mesh.vertex_normals.T.copy())])
        self.nearness = Raster.of(rig, vertices, faces).nearness
        colours, alpha = torch.from_numpy(to_floats(pictures)).to(device).movedim(-1, 0).split(3)
        # A pixel on an outline, or where one part hides another, mixes the colours of two places.
        depths = rig.depth(self.nearness).clamp(max=1e3)
        spans = _most_nearby(depths) + _most_nearby(-depths)
        smooth = spans * rig.focal_length < 2 * CLIFF * (1 if rig.orthographic else depths)
        weights = alpha.square() * torch.where(smooth, 1, 0.02) * alpha.new_tensor(view_weights)[:, None, None]
        self.pictures = torch.cat([colours * weights, weights]).transpose(0, 1).contiguous().transpose(0, 1)

    def _cast(self, surface: Tensor) -> Tensor:
        """From points and their normals to the weighted sum of their colours, and that of the weights."""
        points, normals = surface.split(3)
        screen = self.rig.project(points)
        weights = visibility(self.rig, self.nearness, screen, points, unit(normals)) ** SHARPNESS
        return (self.rig.look_up(self.pictures, screen) * weights).sum(1)

    def vertex_colours(self) -> Array:
        """Weighted means of the views. Where none sees the mesh, the colours round that place spread over it."""
        sums = self._cast(self.surface).T.cpu().double().numpy()
        count, mean = len(sums), (sums[:, :3].sum(0) + 5e-7) / (sums[:, 3].sum() + 1e-6)
        links = sparse.coo_array((np.ones(len(self.mesh.edges)), tuple(self.mesh.edges.T)), (count, count))
        system = 1e-3 * (sparse.diags_array(links.sum(1)) - links) + sparse.diags_array(sums[:, 3] + 1e-8)
        colours: Array = splu(system.tocsc(), "MMD_AT_PLUS_A", 0).solve(sums[:, :3] + 1e-8 * mean).clip(0, 1)
        return colours

    def coloured(self) -> Trimesh:
        return coloured(self.mesh.vertices, self.mesh.faces, self.vertex_colours())

    def _unwrap(self, size: int) -> tuple[Array, Array, Array, Raster]:
        """A chart that winds round can lie over itself. The faces that it hides then get charts of their own."""
        apart, device = np.zeros(len(self.mesh.faces), int), self.surface.device
        for layer in range(1, LAYERS + 1):
            sources, places, faces = unwrap(self.mesh, size, apart)
            flat = torch.tensor(np.pad(places * size, ((0, 0), (0, 1))).T[:, None], dtype=torch.float32, device=device)
            corners = torch.from_numpy(faces.T.copy()).to(device)
            first, last = (Raster(flat, each, size, size) for each in (corners, corners.flip(1)))
            under, over = len(faces) - 1 - last.seen_faces, first.seen_faces
            ends = (
                take(self.surface[:3], torch.as_tensor(sources[faces[:, 0]], device=device)[f]) for f in (under, over)
            )
            hidden = under[(next(ends) - next(ends)).square().sum(0) > (3 * self.mesh.edges_unique_length.mean()) ** 2]
            if not len(hidden):
                break
            apart[hidden.cpu().numpy()] = layer
        return sources, places, faces, first

    def textured(self, size: int) -> Trimesh:
        sources, places, faces, raster = self._unwrap(size)
        values = torch.cat([self.surface, self.surface.new_tensor(self.vertex_colours().T)])
        surface, base = raster.interpolate(values[:, sources]).split(6)
        colours, weights = torch.cat([self._cast(part) for part in surface.split(POINTS_AT_ONCE, 1)], 1).split(3)
        lacking = (SURE - weights).clamp(min=0)
        texture = raster.pictures((colours + lacking * base) / (weights + lacking))[:, 0].movedim(0, -1)
        empty = raster.ids[0].cpu().numpy() < 0
        return textured(self.mesh, sources, faces, places, _dilated(texture.cpu().numpy(), empty))


def _most_nearby(pictures: Tensor) -> Tensor:
    return F.max_pool2d(pictures, 3, 1, 1)


def _dilated(texture: Array, empty: Array) -> Array:
    """Give each empty texel the colour of the nearest full one, so that filtering shows no seams."""
    nearest = cv2.distanceTransformWithLabels(empty.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    filled: Array = texture[~empty][nearest.astype(int) - 1]
    return filled
