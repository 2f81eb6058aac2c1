import shutil

import numpy as np
import pytest
import torch
import trimesh
from helpers import REPOSITORY, chiral, cli, photo, repro, rows_of, run, set_params, smoke_workspace
from mlflow import MlflowClient

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import read_json
from viewbench.core.images import read_rgba, write_image
from viewbench.core.settings import read_yaml
from viewbench.datasets.signals.samples import as_bytes, grid_of
from viewbench.pipelines.params import read_params
from viewbench.trainers.fields import Prior

PIPELINE = "pipelines/fields/dvc.yaml"


def test_the_pipeline_runs_by_itself_and_a_new_method_trains_alone(tmp_path):
    workspace = smoke_workspace(tmp_path / "my fields")
    assert not {"render", "report"} & repro(workspace, PIPELINE)
    assert "field_" not in run("dvc", "dag", "--dot", "report", cwd=workspace).stdout
    found = {(row["dataset"], row["method"], row["metric"]) for row in rows_of(workspace / "reports/results.csv")}
    for method in (
        "encoder",
        "auto-decoder",
        "hybrid",
        "maml",
        "training mean",
        "nearest neighbour",
        "pca",
        "interpolation",
    ):
        assert found >= {
            ("generated images, half", method, "psnr"),
            ("generated objects, one-sided", method, "volume_iou"),
        }
    assert ("generated single image, equal cost", "hash", "psnr") in found
    assert all(
        word in (workspace / "reports/tables/fields_images_sparse_pictures.md").read_text()
        for word in ("Parameters", "Code", "Time")
    )
    assert (workspace / "reports/figures/fields_objects_sparse_time.svg").exists()
    assert MlflowClient(f"sqlite:///{workspace}/mlflow.db").get_experiment_by_name("fields")
    locked = read_yaml(workspace / "pipelines/fields/dvc.lock")["stages"]
    for record in map(read_json, (workspace / "outputs/fields/runs").iterdir()):
        assert record["params"] == locked[record["stage"]]["params"]["params.yaml"]

    def models():
        return {
            f.name: f.stat().st_mtime_ns
            for f in workspace.glob("outputs/fields/predictions/images/*/*.safetensors")
            if f.stem in ("encoder", "maml")
        }

    before, times = models(), read_json(workspace / "outputs/fields/runs/field_completion@images.json")["parts"]
    longer = {"finder": "hybrid", "extent": "global", "injection": "film", "test_steps": 9}
    wide = {"finder": "encoder", "extent": "global", "injection": "film", "code_size": 32, "in": {"objects": None}}
    set_params(workspace, {"fields.methods.wide": wide, "fields.methods.longer": longer})
    repro(workspace, f"{PIPELINE}:field_completion@images")
    after = read_json(workspace / "outputs/fields/runs/field_completion@images.json")["parts"]
    assert (before, len(before)) == (models(), 2)
    assert {part for part in after.keys() - times.keys() if "sparse" not in part} == {
        "training wide, seed 0",
        *(f"images_half/{method}/0" for method in ("wide", "longer", "pca 32")),
    }


def test_fit_keeps_an_image_that_the_saved_field_draws_again(tmp_path):
    write_image(tmp_path / "a photo.png", photo(0, 24, 40))
    cli("fit", "a photo.png", "--steps", 200, cwd=tmp_path)
    out = tmp_path / "a photo-field"
    assert read_json(out / "metrics.json")["psnr"] > 30
    drawn = Prior.load(out / "field.safetensors").field(torch.from_numpy(grid_of(24, 40))).detach().numpy()
    assert np.abs(as_bytes(drawn).reshape(24, 40, 3) - read_rgba(out / "fitted.png")[..., :3].astype(int)).max() <= 1
    assert (
        "triplane is for shapes"
        in cli("fit", tmp_path / "a photo.png", "--backbone", "triplane", "--out", tmp_path / "b", ok=False).stderr
    )


def test_fit_gives_a_mesh_back_in_its_own_place(tmp_path):
    (mesh := chiral().apply_scale(7).apply_translation((3, 0, -20))).export(tmp_path / "a.obj")
    cli("fit", tmp_path / "a.obj", "--out", tmp_path / "out", "--steps", 200)
    assert read_json(tmp_path / "out/metrics.json")["volume_iou"] > 0.9
    assert trimesh.load_mesh(tmp_path / "out/fitted.glb").center_mass == pytest.approx(mesh.center_mass, abs=0.1)


@pytest.mark.parametrize(
    ("where", "value", "message"),
    [
        ("defaults.widht", 3, "defaults: unknown setting 'widht'"),
        ("methods.mine", {"width": 8}, "methods.mine: has no finder"),
        ("methods.maml.in", ["images"], "methods.maml.in: should map"),
        ("methods.maml.extent", "local", "maml has no code"),
        ("single.image.backbones.relu.steps", 9, "may not set steps"),
        ("single.mesh.resolution", 2000, "at most 256"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, where, value, message):
    shutil.copy(REPOSITORY / "params.yaml", tmp_path)
    set_params(tmp_path, {f"fields.{where}": value})
    with pytest.raises(ViewbenchError, match=message):
        read_params(tmp_path / "params.yaml")
