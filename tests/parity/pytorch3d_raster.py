"""Runs in PyTorch3D's own environment: rasterises a mesh with its own cameras, made from OpenCV poses."""

import sys

import numpy as np
import torch
from pytorch3d.renderer import MeshRasterizer, OrthographicCameras, PerspectiveCameras, RasterizationSettings
from pytorch3d.structures import Meshes

given = np.load(sys.argv[1])
size, orthographic, poses = int(given["size"]), bool(given["orthographic"]), torch.tensor(given["poses"]).float()
left_and_up = torch.tensor([-1.0, -1, 1])
cameras = (OrthographicCameras if orthographic else PerspectiveCameras)(
    2 * float(given["focal_length"]) / size,
    R=poses[:, :3, :3].transpose(1, 2) * left_and_up,
    T=poses[:, :3, 3] * left_and_up,
)
mesh = Meshes([torch.tensor(given["vertices"]).float()], [torch.tensor(given["faces"])]).extend(len(poses))
found = MeshRasterizer(cameras, RasterizationSettings(size, perspective_correct=not orthographic))(mesh)
faces = found.pix_to_face[..., 0].numpy()
np.savez(
    sys.argv[2],
    ids=np.where(faces < 0, -1, faces % len(given["faces"])),
    depths=found.zbuf[..., 0].numpy(),
    weights=found.bary_coords[..., 0, :].numpy(),
)
