"""Released and pretrained checkpoints, as small random ones in their layouts."""

import json

import numpy as np
import plain_wonder3d as plain
import pytest
import torch
from diffusers import DiffusionPipeline
from safetensors.torch import load_file, save_file

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import tree_digest, visible_files
from viewbench.core.hub import locate
from viewbench.geometry.cameras import VIEWS
from viewbench.models.codec import VaeCodec
from viewbench.models.multiview.labels import LEGACY_ANGLES, labels
from viewbench.models.multiview.loading import load_model, new_model
from viewbench.models.multiview.model import MultiViewModel
from viewbench.models.pretrained import load_vae
from viewbench.models.settings import STABLE_DIFFUSION, MultiViewSettings, Pretrained, SamplingSettings

SAMPLING = SamplingSettings(steps=2, guidance=3)
PICTURE = torch.rand((32, 32, 3), generator=torch.Generator().manual_seed(0))
SETTINGS = MultiViewSettings(resolution=32, mirror_far_views=False, diffusion=STABLE_DIFFUSION, **plain.SMALL)


@pytest.fixture(scope="module")
def frozen():
    torch.manual_seed(0)
    return plain.make_vae(), plain.make_encoder()


def made_by(model, camera="orthographic"):
    return model(PICTURE, SAMPLING, torch.Generator().manual_seed(1), camera)


@pytest.mark.parametrize(
    ("joint", "camera", "switch", "pickled"),
    [
        ({"mid": "joint_mid"}, "orthographic", (), True),
        ({"mid": "joint_twice", "last": "joint"}, "orthographic", (), False),
        ({}, "orthographic", (), False),
        ({"mid": "joint_mid"}, "orthographic", (0, 1), False),
        ({"mid": "joint_mid"}, "perspective", (1, 0), False),
    ],
)
def test_a_released_checkpoint_draws_what_the_plain_recipe_does(tmp_path, frozen, joint, camera, switch, pickled):
    unet = plain.make_unet(label_width=10 + 2 * len(switch), joint=joint)
    model = load_model(plain.write_checkpoint(tmp_path, unet, *frozen, pickled))
    noise, rows = torch.randn((12, 4, 8, 8), generator=torch.Generator().manual_seed(1)), [(1, 0), (0, 1)]
    expected = plain.generate(unet, *frozen, PICTURE.movedim(2, 0), plain.label_rows(rows, 1, switch), noise, 2, 3)
    torch.testing.assert_close(made_by(model, camera).flatten(0, 1), expected.movedim(1, 3), atol=2e-4, rtol=0)
    assert model.settings.fill == 192 / 256


def test_the_legacy_labels_are_the_angles_of_the_released_poses(real_data):
    poses = [np.loadtxt(real_data / f"sixview/fixed_poses/nine_views/000_{view}_RT.txt") for view in VIEWS]
    x, y, z = np.transpose([-pose[:, :3].T @ pose[:, 3] for pose in poses])
    polar, azimuth = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    expected = np.column_stack([polar - polar[0], (azimuth - azimuth[0]) % (2 * np.pi)])
    np.testing.assert_allclose([LEGACY_ANGLES[view] for view in VIEWS], expected, atol=1e-4)


def test_a_checkpoint_loads_by_hub_id_and_takes_its_frozen_parts_from_a_base(tmp_path, frozen, monkeypatch):
    repository = tmp_path / "models--lab--model"
    plain.write_checkpoint(folder := repository / "snapshots" / ("a" * 40), plain.make_unet(label_width=14))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    base = str(plain.write_checkpoint(tmp_path / "base", plain.make_unet(), *frozen))
    assert torch.equal(made_by(load_model("lab/model", base)), made_by(load_model(folder, base)))
    with pytest.raises(ViewbenchError, match="holds no vae"):
        load_model(folder)
    with pytest.raises(ViewbenchError, match="no label for the views"):
        load_model(base)
    with pytest.raises(ViewbenchError, match=r"lab/other: .* not in the cache"):
        load_model("lab/other")


@pytest.mark.parametrize(("part", "file"), [("unet", "diffusion_pytorch_model"), ("image_encoder", "model")])
def test_a_missing_tensor_is_an_error(tmp_path, frozen, part, file):
    plain.write_checkpoint(tmp_path, plain.make_unet(label_width=10, joint={"mid": "joint_mid"}), *frozen)
    weights = load_file(path := tmp_path / part / f"{file}.safetensors")
    save_file({name: value.clone() for name, value in sorted(weights.items())[1:]}, path, {"format": "pt"})
    with pytest.raises(ViewbenchError, match="lacks"):
        load_model(tmp_path)


def test_a_model_started_from_stable_diffusion_is_that_model_until_it_learns(tmp_path, frozen):
    source = str(plain.write_checkpoint(tmp_path, base := plain.make_unet(), *frozen))
    unet = new_model(SETTINGS, Pretrained(vae=source, image_encoder=source, unet=source)).unet
    torch.nn.init.zeros_(unet.class_embedding.linear_2.weight), torch.nn.init.zeros_(unet.class_embedding.linear_2.bias)
    noisy, token, label = torch.randn(1, 4, 8, 8), torch.randn(1, 16), labels(SETTINGS, [0])[None]
    # Six copies of one picture attend to each other as one does to itself.
    ours = unet(
        noisy.expand(1, 1, 6, -1, -1, -1), torch.tensor([[7]]), torch.randn(1, 4, 8, 8), label, torch.ones(1, 2), token
    )
    torch.testing.assert_close(ours[0, 0, 3], base(noisy, 7, token[None]).sample[0], atol=1e-4, rtol=0)


def test_fine_tuning_names_the_settings_that_a_checkpoint_needs(tmp_path, frozen):
    source = str(plain.write_checkpoint(tmp_path, plain.make_unet(label_width=10, joint={"mid": "joint_mid"}), *frozen))
    pretrained = Pretrained(vae=source, image_encoder=source, unet=source)
    with pytest.raises(ViewbenchError, match="needs camera_switcher: false; legacy_views: true"):
        new_model(SETTINGS, pretrained)
    model = new_model(SETTINGS.model_copy(update={"camera_switcher": False, "legacy_views": True}), pretrained)
    assert torch.equal(made_by(model), made_by(load_model(source)))
    with pytest.raises(ViewbenchError, match="no camera_switcher"):
        made_by(model, "perspective")


@pytest.mark.parametrize("latent", [False, True])
def test_ours_save_as_a_diffusers_pipeline(tmp_path, frozen, latent):
    source = str(plain.write_checkpoint(tmp_path / "base", plain.make_unet(), *frozen))
    model = new_model(SETTINGS, Pretrained(vae=source, image_encoder=source) if latent else Pretrained())
    model.unet.add_cross_domain_attention()
    model.save(folder := tmp_path / "model")
    assert {file.suffix for file in visible_files(folder)} == {".json", ".safetensors"}
    assert not [file for file in folder.rglob("*.json") if str(tmp_path) in file.read_text()]
    piped, loaded = MultiViewModel.from_pretrained(folder, low_cpu_mem_usage=False), load_model(folder)
    assert isinstance(piped, DiffusionPipeline)
    torch.testing.assert_close([made_by(piped), made_by(loaded)], [made_by(model)] * 2, atol=1e-4, rtol=0)
    loaded.save(tmp_path / "again")
    assert tree_digest(tmp_path / "again/unet") == tree_digest(folder / "unet")
    index = json.loads((folder / "model_index.json").read_text())
    (folder / "model_index.json").write_text(json.dumps(index | {"viewbench": index["viewbench"] | {"version": 2}}))
    with pytest.raises(ViewbenchError, match="format version 2"):
        load_model(folder)


def test_the_real_vae_gives_a_picture_back():
    codec, ramp = VaeCodec(load_vae(locate("stabilityai/sd-vae-ft-mse", "vae"))), torch.linspace(0.2, 0.8, 64)
    picture = torch.stack([ramp.expand(64, 64), ramp[:, None].expand(64, 64), torch.full((64, 64), 0.3)], -1)
    assert (latents := codec.encode(picture)).shape == (4, 8, 8)
    assert 0.3 < latents.std() < 2  # the scaling factor is there to make this about 1
    assert (codec.decode(latents) - picture).abs().mean() < 0.02
