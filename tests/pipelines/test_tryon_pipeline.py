import numpy as np
import pytest
from helpers import cli, repro, rows_of, smoke_workspace
from mlflow import MlflowClient

from viewbench.core.files import read_json
from viewbench.core.images import read_rgba
from viewbench.core.settings import read_yaml
from viewbench.eval import score_images


def test_the_pipeline_runs_by_itself_and_the_command_gives_its_pictures(tmp_path):
    workspace = smoke_workspace(tmp_path / "my outfits")
    assert not {"render", "report"} & repro(workspace, "pipelines/tryon/dvc.yaml")
    rows, outputs = rows_of(workspace / "reports/results.csv"), workspace / "outputs/tryon"
    assert {(row["dataset"], row["method"], row["metric"]) for row in rows} == {
        (f"generated{third}", method, metric)
        for third in ("", "-easiest", "-middle", "-hardest")
        for method in ("parallel-unet", "dense-spline", "thin-plate", "paste", "mean-colour")
        for metric in (
            "garment_psnr", "garment_ssim", "garment_lpips", "outside_psnr", "kept_psnr", "retrieval",
            "fid_torchvision", "kid_torchvision",
        )
    }  # fmt: skip
    differences = {each["id"]: each["difference"] for each in read_json(outputs / "data/test/pairs.json")["pairs"]}
    hardest = {row["item"] for row in rows if row["dataset"] == "generated-hardest"} - {"all:2"}
    assert hardest == set(sorted(differences, key=differences.get)[-2:])
    predictions = outputs / "predictions/parallel-unet/0/test"
    plain = score_images(predictions, outputs / "data/test/truth", metrics="fid_torchvision").metrics
    means = read_json(workspace / "reports/tryon/metrics.json")
    assert means["generated.parallel-unet.fid_torchvision"] == pytest.approx(plain["fid_torchvision"], rel=1e-3)
    page = (workspace / "reports/index.html").read_text()
    assert all(title in page for title in ("Person by garment: thin-plate", "Attention: parallel-unet"))
    assert MlflowClient(f"sqlite:///{workspace}/mlflow.db").get_experiment_by_name("tryon")
    locked = read_yaml(workspace / "pipelines/tryon/dvc.lock")["stages"]
    for record in map(read_json, (outputs / "runs").iterdir()):
        assert record["params"] == locked[record["stage"]].get("params", {}).get("params.yaml", {})
    cascade = read_json(outputs / "models/parallel-unet/0/cascade/cascade.json")
    assert all(
        str(cascade["sampling"][part]["level"]) == min(tried, key=tried.get)
        for part, tried in cascade["search"].items()
    )

    photos = [outputs / f"data/photos/image/0000{index}_00.jpg" for index in (0, 1)]
    command = "try-on", *photos, "--model", outputs / "models/parallel-unet/0", "--out", tmp_path / "a.png"
    cli(*command)
    assert (
        np.abs(read_rgba(tmp_path / "a.png") - read_rgba(predictions / "00000_00+00001_00.png").astype(int)).max() <= 1
    )
    assert "--overwrite" in cli(*command, ok=False).stderr
