import os
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import chiral, run
from shapes import ring

from viewbench.eval.meshes import surfaces
from viewbench.eval.protocols import mesh_rules
from viewbench.geometry.cameras import six_view_rig
from viewbench.rendering.meshes.raster import Raster, Rig, tensors_of

PYTHON = os.environ.get("PYTORCH3D_PYTHON")


@pytest.mark.skipif(not PYTHON, reason="run `make parity`")
@pytest.mark.parametrize("other", [chiral(), trimesh.creation.icosphere(3, 0.4)])
def test_chamfer_matches_pytorch3d(tmp_path, other):
    clouds = surfaces.sample(chiral(), 10_000, "truth"), surfaces.sample(other, 7000, "prediction")
    for index, cloud in enumerate(clouds):
        np.save(tmp_path / f"{index}.npy", cloud.points)
    printed = run(
        PYTHON, Path(__file__).with_name("pytorch3d_chamfer.py"), tmp_path / "0.npy", tmp_path / "1.npy"
    ).stdout
    ours = surfaces.compare(*clouds, mesh_rules("pytorch3d")[1])["chamfer"]
    assert ours == pytest.approx(float(printed.split()[0]), rel=1e-5)


@pytest.mark.skipif(not PYTHON, reason="run `make parity`")
@pytest.mark.parametrize("camera", ["orthographic", "perspective"])
def test_visibility_matches_pytorch3ds_rasteriser(tmp_path, camera):
    mesh = (chiral() + ring()).apply_transform(trimesh.transformations.euler_matrix(0.3, 0.5, 0.1))
    rig, poses = Rig.of(cameras := six_view_rig(96, camera)), [each.world_to_camera for each in cameras]
    lens = {"size": 96, "orthographic": rig.orthographic, "focal_length": rig.focal_length}
    np.savez(tmp_path / "in.npz", vertices=mesh.vertices, faces=mesh.faces, poses=poses, **lens)
    run(PYTHON, Path(__file__).with_name("pytorch3d_raster.py"), tmp_path / "in.npz", tmp_path / "out.npz")
    theirs, ours = np.load(tmp_path / "out.npz"), Raster.of(rig, *tensors_of(mesh))
    same, covered = theirs["ids"] == ours.ids.numpy(), ours.ids.numpy() >= 0
    assert (covered.sum() > 5000, (~same).sum() <= 3) == (True, True)  # a centre may lie on an edge
    np.testing.assert_allclose(rig.depth(ours.nearness)[same & covered], theirs["depths"][same & covered], atol=2e-3)
    assert np.quantile(np.abs(ours.weights.T.numpy() - theirs["weights"][covered]), 0.99) < 1e-3
