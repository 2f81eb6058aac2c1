"""What a large run needs: rejects, resuming, several ranks, other people's renders, ablations and checkpoints."""

import re
import subprocess
import time

import plain_wonder3d as plain
import pytest
import torch
import trimesh
from helpers import chiral, cli, repro, rows_of, run, set_params, smoke_workspace
from safetensors.torch import load_file

from viewbench.core.files import read_json, tree_digest, visible_files
from viewbench.core.settings import read_yaml
from viewbench.datasets.generated import generate_object
from viewbench.datasets.packed import PackedViews
from viewbench.datasets.renderings import read_index
from viewbench.models.multiview.loading import load_model
from viewbench.trainers.multiview.ablations import SHARED


def stage(workspace, *words, ok=True):
    return cli("stage", *words, cwd=workspace, ok=ok).stderr


def interrupt(workspace, words, pattern, how):
    with subprocess.Popen(["viewbench", "stage", *words], cwd=workspace) as process:
        while not list(workspace.glob(pattern)):
            assert process.poll() is None
            time.sleep(0.01)
        getattr(process, how)()
    return process.returncode


def test_renders_resume_and_grow_and_rejects_and_twins_are_listed(tmp_path):
    (objects := tmp_path / "objects").mkdir(), (tests := tmp_path / "gso").mkdir()
    for index in range(8):
        generate_object(0, index).export(objects / f"{index}.glb")
    chiral().export(tests / "chiral.obj")
    chiral().subdivide().apply_transform(trimesh.transformations.rotation_matrix(1, (1, 2, 3))).export(
        objects / "twin.ply"
    )
    (objects / "broken.glb").write_text("not a mesh")
    workspace = smoke_workspace(tmp_path / "w", "--objects", objects, "--test-objects", tests)
    set_params(workspace, {"objects.validation_share": 0})
    repro(workspace, "objects")
    interrupt(workspace, ["render"], "work/renders/[!.]*.zip", "kill")
    failed = stage(workspace, "render", ok=False)
    assert 1 < int(re.search(r"rendering (\d+) of 11", failed)[1]) < 11
    assert "1 of 11 objects were rejected" in failed

    for index in (8, 9):
        generate_object(0, index).export(objects / f"{index}.glb")
    set_params(workspace, {"render.rejects.share": 0.1})
    assert "rendering 3 of 13" in run("dvc", "repro", "pack", cwd=workspace).stderr  # the reject has another try
    assert [row["id"] for row in rows_of(workspace / "outputs/renders/rejects.csv")] == ["broken"]
    assert [(r["dropped"], r["duplicate_of"]) for r in rows_of(workspace / "outputs/split/duplicates.csv")] == [
        ("twin", "chiral")
    ]
    assert PackedViews.read(workspace / "outputs/image_to_3d/train").ids == [str(index) for index in range(10)]
    assert {file.suffix for file in visible_files(workspace / "outputs/renders")} == {".zip", ".json", ".csv"}

    before = tree_digest(workspace / "outputs/renders")
    for old, new, count in ((objects, tmp_path, 12), (tmp_path, objects, 13)):  # a trial with fewer objects, and back
        (old / "0.glb").rename(new / "0.glb")
        assert f"rendering 1 of {count}" in stage(workspace, "objects") + stage(workspace, "render")
    assert tree_digest(workspace / "outputs/renders") == before


def test_two_ranks_match_one_also_after_sigterm(workspace):
    def weights(name):
        return load_file(workspace / f"outputs/models/0/{name}/unet/diffusion_pytorch_model.safetensors")

    changes, start, words = {}, weights("multiview"), ["train_switcher", "0"]
    settings = {"multiview.training.optimiser": "adamw", "machine.checkpoint_seconds": 0}
    for devices, strategy in ((1, "auto"), (2, "ddp"), (2, "fsdp")):
        training = {"multiview.training.devices": devices, "multiview.training.strategy": strategy}
        set_params(workspace, settings | training | {"multiview.stages.switcher.steps": 12})
        if strategy == "fsdp":
            assert interrupt(workspace, words, "work/*/checkpoint.pt", "terminate") == 143
        done = cli("stage", *words, cwd=workspace) if devices == 1 else run("viewbench", "stage", *words, cwd=workspace)
        assert ("resuming at step" in done.stderr) == (strategy == "fsdp")
        changes[strategy] = torch.cat([(value - start[name]).flatten() for name, value in weights("switcher").items()])
    assert all(
        (changes[strategy] - changes["auto"]).norm() < 0.02 * changes["auto"].norm() for strategy in ("ddp", "fsdp")
    )


def test_sampling_does_not_depend_on_the_workers(workspace, finished):
    set_params(workspace, {"machine.workers": 2})
    stage(workspace, "sample", "0")
    views = "outputs/image_to_3d/predictions/wonder3d/0/views"
    assert tree_digest(workspace / views) == tree_digest(finished / views)
    keys = [(r["method"], r["item"], r["metric"]) for r in rows_of(finished / "reports/results.csv") if r["dataset"]]
    assert len(keys) == len(set(keys))


def test_an_ablation_shares_its_first_stage_and_gets_a_table(workspace):
    set_params(workspace, {"multiview.ablations": ["sequential"], "scoring.distribution": []})
    ran = repro(workspace, "score_image_to_3d")
    assert ran == {"fingerprint", "train_ablation@sequential-0", "sample_ablation@sequential-0", "score_image_to_3d"}
    record = read_json(workspace / "outputs/runs/train_ablation@sequential-0.json")
    assert record["curve"][-1]["step"] == 50
    assert record["params"] == read_yaml(workspace / "dvc.lock")["stages"][record["stage"]]["params"]["params.yaml"]
    cli("report", cwd=workspace)
    for kind in ("pictures", "agreement"):
        rows = rows_of(workspace / f"reports/tables/image_to_3d_ablations_{kind}.csv")
        assert {(row["method"], row["baseline"]) for row in rows} == {
            (m, "wonder3d") for m in ("wonder3d", "sequential", "nearest")
        }
    assert "sequential" not in (workspace / "reports/tables/image_to_3d_pictures.md").read_text()


def test_a_latent_model_trains_on_read_only_renders_without_meshes(finished, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(finished)
        for each in read_index(finished / "outputs/renders")[1]:
            each.views().write(tmp_path / "renders" / each.id)
    (tmp_path / "renders" / each.id / "rgb_000_left.png").write_text("cut short")
    before = tree_digest(tmp_path / "renders"), sorted((tmp_path / "renders").rglob("*"))
    base = str(plain.write_checkpoint(tmp_path / "base", plain.make_unet(), plain.make_vae(), plain.make_encoder()))
    workspace = smoke_workspace(tmp_path / "w", "--renders", tmp_path / "renders")
    changes = {f"model.{key}": value for key, value in plain.SMALL.items()} | {
        "model.fill": 0.75,
        "pretrained": dict.fromkeys(("vae", "image_encoder", "unet"), base),
        "pictures": {"backgrounds": [1.0, 0.5], "masks": True},
        "training.mirror": False,
        "training.swap_colours": False,
        "stages.multiview.steps": 3,
    }
    set_params(workspace, {f"multiview.{key}": value for key, value in changes.items()})
    set_params(workspace, {"render.rejects.share": 0.1})
    repro(workspace, "train_multiview")
    assert [row["id"] for row in rows_of(workspace / "outputs/renders/rejects.csv")] == [each.id]
    model, start = (
        load_model(workspace / "outputs/models/0/multiview"),
        load_file(f"{base}/unet/diffusion_pytorch_model.safetensors"),
    )
    assert 0 < (model.unet.conv_out.weight - start["conv_out.weight"]).abs().max() < 0.01
    assert not (workspace / "outputs/image_to_3d/truth/meshes").exists()
    assert (tree_digest(tmp_path / "renders"), sorted((tmp_path / "renders").rglob("*"))) == before


def test_a_checkpoint_and_turned_meshes_go_to_a_table(finished, tmp_path):
    (meshes := tmp_path / "scans").mkdir()
    chiral().export(meshes / "a.obj")
    (tmp_path / "turns.csv").write_text("id,yaw\na,90\n")
    command = [
        "evaluate",
        "--workers",
        1,
        finished / "outputs/models/0/cross_domain",
        meshes,
        "--out",
        tmp_path / "out",
    ]
    command += ["--rotations", tmp_path / "turns.csv", "--mesh-steps", 20, "--label", "ours", "--crop", 192]
    cli(*command)
    truth = trimesh.load_mesh(tmp_path / "out/outputs/image_to_3d/truth/meshes/a.glb")
    assert truth.extents == pytest.approx(chiral().extents[::-1], abs=1e-5)
    scores = {(row["method"], row["metric"]) for row in rows_of(tmp_path / "out/reports/results.csv")}
    assert scores >= {
        (m, s) for m in ("ours", "input repeated") for s in ("psnr", "lpips_vgg", "chamfer", "volume_iou")
    }
    (meshes / "b.obj").write_bytes((meshes / "a.obj").read_bytes())
    assert "no row for b" in cli(*command, ok=False).stderr


def test_submit_lists_seeds_and_ablations_as_parallel_jobs(workspace):
    set_params(workspace, {"seeds": [0, 1], "multiview.ablations": list(SHARED), "multiview.training.devices": 2})
    listed = run("viewbench", "submit", "score_image_to_3d", "--dry-run", cwd=workspace).stdout
    jobs = dict(line.split(": ", 1) for line in listed.splitlines() if " tasks" in line)
    assert jobs["train_multiview@1"] == jobs["train_ablation@no-staging-1"] == "1 x 2 tasks"
    assert jobs["train_ablation@sequential-0"] == "1 x 2 tasks, after train_multiview@0"
    assert not {"render", "splat@tabletop-sgs-1"} & jobs.keys()


def test_dvc_takes_over_a_jobs_result_unless_its_settings_have_changed(workspace):
    outs = "--keep=outputs/splatting/starts/tabletop/0/sgs", "--keep=outputs/runs/splat_start@tabletop-sgs-0.json"
    words, folder = ("splat_start", "tabletop", "sgs", "0"), workspace / outs[0].partition("=")[2]
    set_params(workspace, {"splatting.starts.sgs.stop": 0.5})
    stage(workspace, *words, *outs)
    made = tree_digest(folder)
    fingerprint = (file := workspace / "outputs/fingerprints/splat_start").read_text()
    file.write_text(fingerprint.replace('"numpy": "', '"numpy": "0.'))  # as it was before an upgrade
    assert "has changed since it was submitted" in stage(workspace, *words, *outs, ok=False)
    file.write_text(fingerprint)
    set_params(workspace, {"splatting.starts.sgs.stop": 0.2})
    assert "has run already" not in stage(workspace, *words)
    set_params(workspace, {"splatting.starts.sgs.stop": 0.5})
    assert "has run already" in run("dvc", "repro", "splat_start@tabletop-sgs-0", cwd=workspace).stderr
    assert tree_digest(folder) == made
    assert not list((workspace / "work").glob("[!.]*"))
