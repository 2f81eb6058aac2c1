import json
import re
import shutil
import subprocess
import time

import psutil
import pytest
from helpers import REPOSITORY, cli, repro, repro_apart, rows_of, run, set_params, user_report

from viewbench.core.files import read_json, tree_digest
from viewbench.core.settings import read_yaml
from viewbench.datasets.packed import PackedViews
from viewbench.datasets.renderings import read_index
from viewbench.eval import score_images
from viewbench.geometry.cameras import VIEWS


def test_every_method_stands_beside_its_baselines(finished):
    found = {(row["method"], row["metric"]) for row in rows_of(finished / "reports/results.csv")}
    expected = {
        ("wonder3d", "nearest", "mean"): ("psnr", "ssim", "lpips_vgg", "normal_psnr", "fid_torchvision"),
        ("wonder3d", "nearest", "hull (wonder3d)", "hull (true views)"): ("chamfer", "volume_iou"),
        ("wonder3d", "nearest", "mean", "true views"): ("outline_agreement", "domain_agreement"),
        ("3dgs", "sgs", "sgs+", "nearest photo"): ("psnr", "ssim", "lpips_vgg"),
        ("sgs", "random (sgs)", "edges (sgs)", "sgs+", "edges (sgs+)"): ("ause_rmse", "ause_mae"),
    }
    assert found >= {
        (method, metric) for methods, metrics in expected.items() for method in methods for metric in metrics
    }
    assert all("Preset smoke" in file.read_text() for file in (finished / "reports/tables").glob("[is]*.[tm]*"))
    assert not list((finished / "work").glob("[!.]*"))


def test_an_objects_score_is_the_mean_over_its_novel_views(finished):
    row = next(
        row
        for row in rows_of(finished / "reports/results.csv")
        if (row["method"], row["metric"]) == ("wonder3d", "psnr")
    )
    pred, truth = (
        finished / "outputs/image_to_3d" / part / "views" / row["item"] for part in ("predictions/wonder3d/0", "truth")
    )
    values = {item["id"]: item["psnr"] for item in score_images(pred, truth, metrics="psnr").items}
    assert float(row["value"]) == pytest.approx(sum(values[f"rgb_000_{view}"] for view in VIEWS[1:]) / 5)


def test_training_sees_no_scored_object(finished):
    splits = {entry.id: entry.split for entry in read_index(finished / "outputs/split")[1]}
    assert {splits[item] for item in PackedViews.read(finished / "outputs/image_to_3d/train").ids} == {"train"}
    assert {splits[row["item"]] for row in rows_of(finished / "reports/results.csv") if row["metric"] == "chamfer"} == {
        "test"
    }


def test_dvc_knows_each_setting_that_a_stage_read(finished):
    locked = read_yaml(finished / "dvc.lock")["stages"]
    records = [read_json(file) for file in (finished / "outputs/runs").iterdir()]
    assert {record["stage"] for record in records} == locked.keys() - {"fingerprint", "report"}
    for record in records:
        assert record["params"] == locked[record["stage"]].get("params", {}).get("params.yaml", {})


def test_dvc_shows_metrics_and_plots(workspace):
    metrics = json.loads(run("dvc", "metrics", "show", "--json", cwd=workspace).stdout)[""]["data"]
    assert metrics["reports/splatting/metrics.json"]["data"]["sgs"]["ause_rmse"] > 0
    run("dvc", "plots", "show", cwd=workspace)
    page = (workspace / "dvc_plots/index.html").read_text()
    assert all(word in page for word in ("oracle_rmse", "train_switcher", '"loss"'))


def test_a_second_run_does_nothing_and_a_splatting_setting_reruns_splatting_alone(workspace):
    assert repro(workspace) == {"fingerprint"}
    set_params(workspace, {"splatting.methods.sgs.kl_weight": 0, "machine.workers": 2})
    assert repro(workspace) == {"fingerprint", "splat@tabletop-sgs-0", "score_splatting", "report"}


def test_changed_code_reruns_its_stages_and_a_comment_reruns_none(workspace):
    source = shutil.copytree(
        REPOSITORY / "src/viewbench", workspace / "src/viewbench", ignore=shutil.ignore_patterns("__pycache__")
    )
    file, hulls = source / "geometry/hull.py", workspace / "outputs/image_to_3d/predictions/true_hull"
    file.write_text("# A remark.\n" + file.read_text().replace("The half level", "Half the level"))
    assert repro_apart(workspace) == {"fingerprint"}
    before = tree_digest(hulls)
    file.write_text(file.read_text().replace("0.5 - hull_coverage", "0.4 - hull_coverage"))
    assert repro_apart(workspace, "true_hull", "sample", "splat") == {"fingerprint", "true_hull"}
    assert tree_digest(hulls) != before  # so the workspace's own code ran


def test_a_killed_stage_resumes_to_the_same_bytes(workspace):
    set_params(workspace, {"machine.checkpoint_seconds": 0})
    before, stage = tree_digest(splats := workspace / "outputs/splatting/starts"), "splat_start@tabletop-sgs-0"
    process = subprocess.Popen(["viewbench", "stage", "splat_start", "tabletop", "sgs", "0"], cwd=workspace)
    while not list(workspace.glob("work/*/checkpoint.pt")):
        assert process.poll() is None
        time.sleep(0.01)
    psutil.Process(process.pid).kill()
    process.wait()
    assert "resuming at step" in run("dvc", "repro", "--force", "--single-item", stage, cwd=workspace).stderr
    assert tree_digest(splats) == before


def test_experiments_merge_into_one_table(workspace):
    change = "--set-param", "splatting.methods.sgs.ause_weight=0"
    run("dvc", "exp", "run", "--temp", "--name", "no-ause", *change, "score_splatting", cwd=workspace)
    cli("report", ".", "--experiment", "no-ause", "--out", "merged", "--baseline", "3dgs", cwd=workspace)
    methods = {row["method"] for row in rows_of(workspace / "merged/tables/splatting_pictures.csv")}
    assert methods == {"3dgs", "sgs+", "sgs [moved]", "sgs [no-ause]", "nearest photo"}
    assert "'no-such'" in cli("report", "--experiment", "no-such", cwd=workspace, ok=False).stderr


def documented(language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "docs/outside-methods.md").read_text(), re.DOTALL)


def test_outside_methods_join_as_the_docs_show(workspace, tmp_path, monkeypatch):
    import tomllib

    import trimesh
    from ruamel.yaml import YAML

    run("sh", "-ec", documented("sh")[0], cwd=workspace)
    split = read_json(workspace / "exported/objects/split.json")
    assert {file.name for file in (workspace / "exported/objects/test" / split["test"][0]).iterdir()} == {
        "rgb_000_front.png",
        "cameras.json",
    }
    (theirs := workspace / "predictions/theirs/0/meshes").mkdir(parents=True)
    for item in split["test"]:  # the truth, with z up and twice the size
        mesh = trimesh.load_mesh(workspace / f"exported/objects/truth/meshes/{item}.glb")
        trimesh.Trimesh(mesh.vertices[:, [0, 2, 1]] * (2, -2, 2), mesh.faces).export(theirs / f"{item}.obj")

    (info := tmp_path / "site/flat_grey-1.0.dist-info").mkdir(parents=True)
    (info.parent / "flat_grey.py").write_text(documented("python")[0])
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: flat-grey\nVersion: 1.0\n")
    [(group, points)] = tomllib.loads(documented("toml")[0])["project"]["entry-points"].items()
    (info / "entry_points.txt").write_text(
        f"[{group}]\n" + "".join(f"{name} = {place}\n" for name, place in points.items())
    )
    monkeypatch.syspath_prepend(info.parent)

    sections = {
        key: value for text in documented("yaml") for key, value in YAML(typ="safe").load(text)["outside"].items()
    }
    set_params(workspace, {"outside": sections, "scoring.distribution": []})
    assert {"outside_image_to_3d@theirs-0", "outside_splatting@grey-0"} < repro(workspace)
    meshes, pictures = (read_json(workspace / f"reports/{name}/metrics.json") for name in ("image_to_3d", "splatting"))
    assert meshes["Smith & Jones"]["volume_iou"] > 0.99
    assert 5 < pictures["grey"]["psnr"] < pictures["3dgs"]["psnr"]
    assert "grey" in {row["method"] for row in rows_of(workspace / "reports/costs.csv")}

    (theirs / f"{split['test'][0]}.obj").rename(theirs / "misnamed.obj")
    repro(workspace, "outside_image_to_3d")
    assert split["test"][0] in cli("stage", "score_image_to_3d", cwd=workspace, ok=False).stderr


@user_report("ArthurBrussee/brush/issues/525")
def test_seeds_are_a_dimension(workspace):
    set_params(
        workspace,
        {
            "seeds": [0, 7],
            "splatting.starts": {"full": read_yaml(workspace / "params.yaml")["splatting"]["starts"]["full"]},
            "splatting.methods": {"3dgs": {"kind": "3dgs", "start": "full"}},
        },
    )
    assert "train_cross_domain@7" in run("dvc", "stage", "list", "--name-only", cwd=workspace).stdout
    assert repro(workspace, "score_splatting") == {
        "fingerprint",
        "splat_start@tabletop-full-7",
        "splat@tabletop-3dgs-0",  # it reads all of the starts
        "splat@tabletop-3dgs-7",
        "score_splatting",
    }
    cli("report", cwd=workspace)
    first = rows_of(workspace / "reports/tables/splatting_pictures.csv")[0]
    assert (first["method"], first["seeds"]) == ("3dgs", "2")
    assert float(first["seed_sd"]) > 0
