"""A video of a mesh from all round."""

from pathlib import Path

import numpy as np
import torch
from trimesh import Trimesh

from viewbench.core.video import write_video
from viewbench.geometry.flights import around
from viewbench.rendering.meshes.painting import paint

FRAMES, SIZE = 48, 320


def write_turntable(path: Path, mesh: Trimesh, device: torch.device | str = "cpu") -> None:
    """Its colours, and beside them its normals."""
    cameras = around(np.array(mesh.bounding_box.vertices), np.array([0, 1, 0]), SIZE, FRAMES)
    write_video(path, (np.hstack([colours, normals]) for normals, colours in paint(mesh, cameras, device)))
