"""A closed mesh under optimisation. Its vertices carry their optimiser's state through every remeshing."""

import numpy as np
import torch
from torch import Tensor
from trimesh import Trimesh

from viewbench.core.images import Array
from viewbench.geometry.remeshing import remesh, twin_edges
from viewbench.rendering.meshes.raster import gather_at, take

DECAYS = 0.6, 0.9  # of the two moments
SMOOTHING = 3  # rounds in which a gradient is shared with the neighbours, so that whole patches move together
WARM_UP = 3


class Surface:
    """`state` is 7 x vertex: the position, the gradient's moving mean, and that of its squared length."""

    def __init__(self, mesh: Trimesh, length: float, device: torch.device) -> None:
        self.device, self.steps = device, 0
        faces = np.array(mesh.faces)
        self._remesh(np.pad(mesh.vertices, ((0, 0), (0, 4))), faces, twin_edges(faces), length, 3)

    def _remesh(self, rows: Array, faces: Array, twins: Array, length: float, rounds: int) -> None:
        for _ in range(rounds):
            rows, faces, twins = remesh(rows, faces, twins, length)
        self.topology = faces, twins
        self.state, self.faces, self.twins = (
            torch.from_numpy(each.T.copy()).to(self.device) for each in (rows, faces, twins)
        )
        self.starts, self.ends = self.faces.flatten(), self.faces.roll(-1, 0).flatten()
        self.valences = torch.from_numpy(np.bincount(faces.ravel())).to(self.state)

    def remesh(self, length: float) -> None:
        self._remesh(self.state.T.cpu().numpy(), *self.topology, length, 1)

    @property
    def vertices(self) -> Tensor:
        return self.state[:3]

    def mesh(self) -> Trimesh:
        return Trimesh(self.vertices.T.cpu().numpy(), self.topology[0], process=False)

    def neighbours_mean(self, values: Tensor) -> Tensor:
        return gather_at(self.starts, take(values, self.ends), len(self.valences)) / self.valences

    def polish(self) -> None:
        """Taubin's smoothing, which takes out the last steps' jitter and does not shrink the mesh."""
        for share in (0.5, -0.53):
            self.vertices.lerp_(self.neighbours_mean(self.vertices), share)

    def descend(self, gradient: Tensor, distance: float) -> None:
        """Adam, with one second moment for each vertex, which then moves by about `distance`."""
        for _ in range(SMOOTHING):
            gradient = (gradient + self.neighbours_mean(gradient)) / 2
        self.steps += 1
        (first, second), (_, mean, square) = DECAYS, self.state.split(3)
        mean.lerp_(gradient, 1 - first)
        square.lerp_((gradient * gradient).sum(0, keepdim=True), 1 - second)
        size = (square / (1 - second**self.steps) + 1e-24).sqrt()
        self.state[:3] -= distance * min(1, self.steps / WARM_UP) / (1 - first**self.steps) * mean / size
