"""The splatting methods, and their commands."""

import json
from dataclasses import replace

import av
import numpy as np
import pytest
import torch
from helpers import INRIA, REPOSITORY, cli, folder_of, photo, run, user_report
from splat_scenes import ball, cloud_scene, photograph, solid

from viewbench.core.files import read_json, tree_digest
from viewbench.datasets.scenes.scene import Scene
from viewbench.eval import score_images
from viewbench.geometry.cameras import Camera, intrinsics, look_at, orbit
from viewbench.models.splat_files import write_ply
from viewbench.models.splat_models import load_model
from viewbench.pipelines.params import read_params
from viewbench.trainers.harness import Run
from viewbench.trainers.splats.methods import finish
from viewbench.trainers.splats.outputs import write_splat_outputs
from viewbench.trainers.splats.plain import Plain, train_splats
from viewbench.trainers.splats.settings import METHODS, STARTS, Densification, SplatSettings, Start

SHORT = SplatSettings(steps=60, densify=Densification(rounds=3, max_splats=100, opacity_resets=1))


@pytest.fixture(scope="module")
def scene():
    return cloud_scene()


@pytest.fixture(scope="module")
def capture(scene, tmp_path_factory):
    scene.write(folder := tmp_path_factory.mktemp("scene"))
    return folder


def train(method, scene, settings=SHORT, first=None, second=None):
    start = STARTS[METHODS[method].start]
    splats = train_splats(scene, settings, start, first or Run())
    return finish(METHODS[method], splats, scene, settings, start, second or first or Run())


def digest_of(model, scene, folder):
    write_splat_outputs(model, scene, folder)
    return tree_digest(folder)


def test_the_commands_methods_are_the_pipelines():
    splatting = read_params(REPOSITORY / "params.yaml").splatting
    assert splatting.train == SplatSettings()
    assert ({n: dict(m) for n, m in splatting.methods.items()}, splatting.starts) == (
        {n: dict(m) for n, m in METHODS.items()},
        STARTS,
    )


@user_report("ArthurBrussee/brush/issues/525")
@pytest.mark.parametrize("method", METHODS)
def test_the_seed_decides_a_result_and_the_thread_count_does_not(scene, tmp_path, method):
    runs = Run(threads=1), Run(threads=2), Run(seed=1)
    one, two, other = (digest_of(train(method, scene, first=r), scene, tmp_path / str(k)) for k, r in enumerate(runs))
    assert one == two != other


@user_report("nerfstudio-project/nerfstudio/issues/3554")
@pytest.mark.parametrize(
    ("method", "phase", "stop"), [("sgs", 0, 20), ("sgs", 1, 3), ("sgs+", 1, 3), ("ensemble", 1, 80)]
)
def test_a_resumed_run_ends_where_an_unbroken_one_does(scene, tmp_path, capsys, method, phase, stop):
    def fail(step, _losses):
        if step == stop:
            raise InterruptedError

    runs = [Run(checkpoint=tmp_path / f"{k}.pt", checkpoint_seconds=0) for k in range(2)]
    with pytest.raises(InterruptedError):
        train(method, scene, SHORT, *(replace(r, log=fail) if k == phase else r for k, r in enumerate(runs)))
    resumed, whole = train(method, scene, SHORT, *runs), train(method, scene)
    assert f"resuming at step {(stop - 1) % 60}" in capsys.readouterr().err
    assert 60 < len(whole.splats) <= 100
    assert digest_of(resumed, scene, tmp_path / "resumed") == digest_of(whole, scene, tmp_path / "whole")


@pytest.mark.parametrize("method", ["sgs", "sgs+", "ensemble"])
def test_a_saved_posterior_predicts_the_same(scene, tmp_path, method):
    write_splat_outputs(model := train(method, scene), scene, tmp_path)
    camera = scene.test[0].camera
    assert all(
        map(
            torch.equal,
            load_model(tmp_path / "posterior.safetensors").predict(camera),
            model.predict(camera),
            strict=True,
        )
    )


@user_report(f"{INRIA}/1038")
@pytest.mark.parametrize("grey", [0, 1])
def test_a_floater_over_a_cut_out_background_is_penalised(grey):
    scene = cloud_scene(cut_out=True)
    objective, view = Plain(scene, SplatSettings(half_size_until=0), Start(), Run()), scene.train[0]
    view.rgba[:8, :8, 3] = 0
    corner = view.camera.unproject(np.random.default_rng(0).uniform(1, 3, (4, 2)), np.full(4, 3.0))
    objective.views = [view]
    objective.adopt(floater := solid(np.column_stack([corner, np.full((4, 3), grey)])))
    floater.logits.requires_grad_()
    sum(objective.losses(index)["loss"] for index in range(8)).backward()
    assert (floater.logits.grad > 0).all()


def test_the_ablations_leave_their_terms_out(scene):
    logged = {}
    for method in ("sgs", "sgs-no-ause", "sgs-no-kl"):
        train(method, scene, SHORT, Run(), Run(log=lambda _, losses, m=method: logged.setdefault(m, losses)))
    assert [sorted(each) for each in logged.values()] == [["ause", "kl", "loss"], ["kl", "loss"], ["ause", "loss"]]
    assert logged["sgs"]["kl"] == pytest.approx(0, abs=1e-3)  # the posterior starts at the prior
    assert logged["sgs"]["loss"] == pytest.approx(logged["sgs-no-ause"]["loss"] + 5 * logged["sgs"]["ause"], rel=1e-3)


def test_sgs_plus_stays_uncertain_over_an_arc_that_no_training_view_saw():
    def views(azimuths):
        lens = intrinsics(75, 75, 24, 24)
        return [photograph(true, str(a), Camera(look_at(orbit(a, a % 20, 3)), lens, 48, 48)) for a in azimuths]

    true, settings = solid(points := ball(), 0.2), SplatSettings(steps=500, densify=Densification(max_splats=1500))
    scene, between, arc = Scene(views(range(0, 180, 7)), [], points[::3]), views((45, 95, 130)), views((250, 270, 290))
    splats = train_splats(scene, settings, Start(), Run())

    model = finish(METHODS["sgs+"], splats, scene, settings.model_copy(update={"steps": 1500}), Start(), Run())

    def judge(views):
        pairs = [(model.predict(view.camera), view.picture) for view in views]
        errors = np.array([np.square(picture.numpy() - truth).mean(-1)[12:36, 12:36] for (picture, _), truth in pairs])
        return errors.mean() ** 0.5, np.median([spread[12:36, 12:36].numpy() for (_, spread), _ in pairs])

    (seen_error, seen), (arc_error, unseen) = judge(between), judge(arc)
    assert arc_error > 4 * seen_error
    assert 0.3 * seen_error < seen < 3 * seen_error
    assert unseen > max(0.7 * arc_error, 5 * seen)


def test_the_command_learns_a_scene_and_writes_all_its_outputs(capture, tmp_path):
    command = ("splat", capture, "--out", (out := tmp_path / "out"), "--steps", 500)
    table = {line[:20].strip(): line.split()[-5:] for line in cli(*command).stdout.splitlines()}
    saved = json.loads((out / "metrics.json").read_text())
    assert saved["metrics"]["psnr"] > max(25, float(table["nearest photo"][0]) + 5)
    assert saved["metrics"]["ause_rmse"] < 0.5 * float(table["random uncertainty"][3])
    again = score_images(out / "test/pred", out / "test/truth", uncertainty=out / "test/uncertainty")
    assert again.metrics == pytest.approx(saved["metrics"])
    assert np.load(out / "test/uncertainty/v04.npy").shape == (40, 48)
    assert 2 < np.median(np.load(out / "test/depth/v04.npy")[15:25, 20:28]) < 3
    record = read_json(out / "model.json")
    assert (list(record["test"]), len(record["train"].keys() - record["test"].keys())) == (["v04", "v12"], 15)
    with av.open(out / "flythrough.mp4") as video:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)], float)
    assert frames.shape == (96, 40, 96, 3)
    assert np.abs(frames[0] - frames[48]).mean() > 2 * np.abs(frames[0] - frames[95]).mean()  # it moves, and loops
    assert "--overwrite" in cli(*command, ok=False).stderr

    cli("splat", capture, "--splats", out / "splats.ply", "--out", tmp_path / "given", "--steps", 500)
    assert tree_digest(tmp_path / "given") == tree_digest(out)
    cli("fly", out, "--out", tmp_path / "again.mp4")
    assert (tmp_path / "again.mp4").read_bytes() == (out / "flythrough.mp4").read_bytes()


@user_report(f"{INRIA}/89")
def test_two_processes_on_all_photos_write_the_same_bytes(capture, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))  # the first compiles, and the second does not
    for threads in ("1", "2"):
        monkeypatch.setenv("PYTHONHASHSEED", threads)
        options = "--method", "sgs", "--steps", 40, "--holdout", 0, "--threads", threads
        assert "nothing is scored" in run("viewbench", "splat", capture, "--out", tmp_path / threads, *options).stdout
    assert tree_digest(tmp_path / "1") == tree_digest(tmp_path / "2")
    record = read_json(tmp_path / "1/model.json")
    assert len(record["train"]) == 17
    assert record["splats"] > 32_768  # torch has no threads for fewer
    assert not (tmp_path / "1/metrics.json").exists()


def test_no_input_is_overwritten_and_splats_of_another_scene_are_refused(capture, tmp_path):
    photos = folder_of(tmp_path / "poses", {str(k): photo(k) for k in range(4)})
    before = tree_digest(photos)
    assert "is an input" in cli("splat", photos, "--out", tmp_path, "--overwrite", ok=False).stderr
    assert tree_digest(photos) == before
    write_ply(solid(ball() + (9, 0, 0, 0, 0, 0)), file := tmp_path / "other.ply")
    assert "frame of their poses" in cli("splat", capture, "--splats", file, "--out", tmp_path, ok=False).stderr
