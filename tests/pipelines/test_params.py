import re
import shutil

import pytest
import torch
import trimesh
from helpers import REPOSITORY, cli, repro, set_params

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import write_text
from viewbench.core.settings import read_yaml
from viewbench.datasets.objects import Manifest
from viewbench.models.multiview.labels import label_width
from viewbench.models.multiview.unet import MultiViewUNet
from viewbench.pipelines.code_hash import closure
from viewbench.pipelines.commands.init import apply_preset
from viewbench.pipelines.params import Params, read_params


def test_params_yaml_lists_every_setting():
    assert read_params(REPOSITORY / "params.yaml").model_dump(mode="json") == read_yaml(REPOSITORY / "params.yaml")


@pytest.mark.parametrize(("preset", "steps"), [("paper", [80_000] * 3), ("paper-two-stage", [0, 30_000, 20_000])])
def test_the_paper_presets_have_the_published_schedules_and_network(preset, steps):
    apply_preset(values := read_yaml(REPOSITORY / "params.yaml"), preset)
    multiview = Params.parse(values, "paper").multiview
    model = multiview.model
    assert [stage.steps for _, stage in multiview.stages] == steps
    with torch.device("meta"):
        sizes = model.widths, model.attention, model.layers, model.norm_groups, model.token_width, model.heads
        unet = MultiViewUNet(8, 4, *sizes, label_width(model), cross_domain=["mid"])
    shapes = {name: value.shape for name, value in unet.state_dict().items()}
    assert shapes["class_embedding.linear_1.weight"] == (1280, 14 if preset == "paper" else 10)
    assert len([name for name in shapes if "joint_mid" in name]) == 112
    stable_diffusion = sum(s.numel() for name, s in shapes.items() if "joint" not in name and "class_" not in name)
    assert stable_diffusion - 320 * 4 * 3 * 3 == 859_520_964


def test_the_paper_preset_is_sgss_llff_set_up(tmp_path):
    cli("init", tmp_path / "paper", "--preset", "paper")
    splatting = read_params(tmp_path / "paper/params.yaml").splatting
    steps, growth = splatting.train.steps, splatting.train.densify
    assert (steps, round(steps * growth.start), steps * growth.stop, growth.opacity_resets) == (30_000, 500, 15_000, 0)
    for name, weights in {"sgs": (0.001, 5), "sgs-no-ause": (0.001, 0), "sgs-no-kl": (0, 5)}.items():
        start = splatting.starts[(sgs := splatting.methods[name]).start]
        assert (start.sh_degree, round(start.stop * steps), round(sgs.share * steps)) == (1, 16_000, 14_000)
        assert (sgs.prior_deviation, sgs.rate, sgs.draws, sgs.kl_weight, sgs.ause_weight) == (0.01, 1e-4, 8, *weights)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"splatting.train.stesp": 5}, "splatting.train: unknown setting 'stesp'; did you mean 'steps'"),
        ({"fusion.steps": "many"}, "fusion.steps: input should be a valid integer"),
        ({"multiview.stages.switcher.batch": 3, "multiview.training.devices": 2}, "switcher.batch must be a multiple"),
        ({"splatting.scenes": {"a; rm -r b": None}}, "splatting.scenes.a; rm -r b: holds a character"),
        ({"splatting.scenes": {"fern": None}}, "scenes.fern has no path"),
        ({"splatting.methods.sgs.start": "ful"}, "methods.sgs.start should name one of starts: full, sgs"),
        ({"splatting.methods.sgs.draw": 4}, "unknown setting 'draw'; did you mean 'draws'"),
        ({"splatting.methods.sgs.kind": "gs"}, "expected tags: '3dgs'"),
        ({"splatting.photos.holdout": 0}, "holdout: input should be greater than or equal to 2"),
        ({"multiview.ablations": ["no-attention"]}, "ablations.0: input should be 'no-multiview-attention'"),
        ({"multiview.pretrained.vae": "a/b"}, "mirror and swap_colours must be false"),
        ({"multiview.training.strategy": "fsdp"}, "fsdp needs the optimiser adamw"),
        ({"render.cameras": ["perspective"]}, "needs a fill of 0.75 or less"),
        ({"objects.folder": "a", "objects.renders": "b"}, "give only one of"),
        ({"machine.slurm.options": {"account": "a\nrm -r b"}}, "machine.slurm.options.account"),
        ({"seeds": 3}, "seeds: should be a list"),
        ({"scoring.mesh_protocol": "sgs"}, "rules for images only"),
        ({"scoring.distribution": ["fdi"]}, "unknown metric 'fdi'"),
        ({"outside.splatting": {"sgs": {"folder": "x"}}}, "another method is called 'sgs'"),
    ],
)
def test_a_mistake_is_named(tmp_path, changes, message):
    shutil.copy(REPOSITORY / "params.yaml", tmp_path)
    set_params(tmp_path, changes)
    with pytest.raises(ViewbenchError, match=re.escape(message)):
        read_params(tmp_path / "params.yaml")


def test_a_fingerprint_covers_lazy_and_relative_imports_and_libraries(tmp_path):
    sources = {
        "__init__": "",
        "a": "def f():\n from . import b",
        "b": "import numpy\nfrom p.c import x",
        "c": "x = 1",
        "d": "",
    }
    for name, text in sources.items():
        write_text(tmp_path / f"p/{name}.py", text)
    assert list(closure(tmp_path, "p.a")) == ["numpy", "p", "p.a", "p.b", "p.c"]


def test_diffusion_and_splatting_stages_share_no_method_code():
    train, splat = (closure(REPOSITORY / "src", f"viewbench.pipelines.stages.{name}") for name in ("train", "splat"))
    assert not [name for name in train if "splat" in name or "mlflow" in name or ".eval" in name]
    assert not [name for name in splat if "multiview" in name or "diffusers" in name]


def test_a_workspace_follows_the_users_own_objects_and_refuses_to_start_twice(tmp_path):
    (objects := tmp_path / "my objects").mkdir()
    for index in range(3):
        trimesh.creation.box((1, 2, 1 + index)).export(objects / f"box {index}.glb")
    cli("init", workspace := tmp_path / "w", "--objects", objects)
    assert "analytics = false" in (workspace / ".dvc/config").read_text()
    assert repro(workspace, "objects") == {"fingerprint", "objects"}
    manifest = Manifest.read(workspace / "outputs/objects/objects.json")
    assert (manifest.dataset, {entry.split for entry in manifest.objects} >= {"train", "test"}) == ("my objects", True)
    trimesh.creation.icosphere().export(objects / "box 0.glb")
    assert repro(workspace, "objects") == {"fingerprint", "objects"}
    assert "exists already" in cli("init", workspace, ok=False).stderr
    assert "is no capture" in cli("init", tmp_path / "other", "--scene", objects, ok=False).stderr
    assert not (tmp_path / "other").exists()
