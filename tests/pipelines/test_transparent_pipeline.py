import json

import numpy as np
import pytest
import trimesh
from helpers import cli, repro, rows_of, smoke_workspace
from mlflow import MlflowClient

from viewbench.core.files import read_json
from viewbench.core.images import read_rgba
from viewbench.core.settings import read_yaml


def test_the_pipeline_runs_by_itself_and_the_command_takes_its_scene_in_another_frame(tmp_path):
    workspace = smoke_workspace(tmp_path / "my glass")
    assert not {"render", "report"} & repro(workspace, "pipelines/transparent/dvc.yaml")
    found = {(row["method"], row["metric"]): float(row["value"]) for row in rows_of(workspace / "reports/results.csv")}
    assert found.keys() >= {(m, k) for m in ("nu-nerf", "true-shell") for k in ("inner_fscore", "index_error", "psnr")}
    assert found["true-shell", "outer_chamfer"] == pytest.approx(found["true-shell", "outer_chamfer_floor"], rel=0.05)
    assert found["start", "index_error"] == pytest.approx(1.5 - 1.38, abs=1e-5)
    assert "true-shell‡" in (workspace / "reports/tables/transparent_meshes.md").read_text()
    assert MlflowClient(f"sqlite:///{workspace}/mlflow.db").get_experiment_by_name("transparent")
    outputs = workspace / "outputs/transparent"
    assert read_rgba(outputs / "predictions/inner/container/nu-nerf/0/relit.png")[..., :3].std() > 20
    locked = read_yaml(workspace / "pipelines/transparent/dvc.lock")["stages"]
    for record in map(read_json, (outputs / "runs").iterdir()):
        assert record["params"].keys() == locked[record["stage"]]["params"]["params.yaml"].keys()

    capture, out = outputs / "scenes/container/capture", tmp_path / "out"
    frames = read_json(capture / "transforms.json")["frames"]
    for frame in frames:
        pose = np.array(frame["transform_matrix"])
        pose[:3, 3] = 10 * pose[:3, 3] + (50, 0, -20)
        frame |= {"transform_matrix": pose.tolist(), "file_path": str(capture / frame["file_path"])}
    (tmp_path / "transforms_train.json").write_text(json.dumps({"frames": frames}))
    command = "transparent", tmp_path, "--out", out, "--steps", 2, "--no-relight", "--threads", 1
    assert "nearest photo" in cli(*command).stdout
    scene = trimesh.load_scene(out / "scene.glb")
    assert scene.geometry.keys() == {"outer", "inner"}
    assert scene.bounds.mean(0) == pytest.approx((50, 0, -20), abs=1)
    assert scene.extents == pytest.approx([15] * 3, rel=0.1)
    assert b"KHR_materials_transmission" in (out / "scene.glb").read_bytes()
    assert "--overwrite" in cli(*command, ok=False).stderr
