import os
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import chiral, run

from viewbench.eval.meshes import surfaces
from viewbench.eval.protocols import mesh_rules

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
