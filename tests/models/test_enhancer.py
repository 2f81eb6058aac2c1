import json

import numpy as np
import plain_wonder3d as plain
import pytest
import torch
from diffusers import UNet2DConditionModel
from helpers import chiral
from safetensors.torch import save_file
from shapes import ball, dented_box, painted_views, ring, welded
from transformers import CLIPTextConfig, CLIPTextModel

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import to_bytes
from viewbench.datasets.renderings import Rendering
from viewbench.datasets.sheets import from_sheets, to_sheets
from viewbench.datasets.sixview import COLOUR
from viewbench.models.diffusion import Diffusion
from viewbench.models.enhancer.enlarging import Enlarger
from viewbench.models.enhancer.model import Enhancer
from viewbench.models.enhancer.settings import EnhancerSampling, EnhancerSettings, EnhancerSources
from viewbench.models.settings import STABLE_DIFFUSION, DiffusionSettings, SamplingSettings
from viewbench.trainers.enhancer.degrading import degrade
from viewbench.trainers.enhancer.settings import Damage, Degradation, EnhancerTraining
from viewbench.trainers.enhancer.training import train_enhancer
from viewbench.trainers.fit_settings import StageSettings
from viewbench.trainers.fusion.cascade.cascade import reconstruct
from viewbench.trainers.fusion.cascade.settings import CascadeSettings, Phase, Refinement
from viewbench.trainers.harness import Run

SMALL = EnhancerSettings(tile=16, fold=2, widths=(32,), attention=(False,), token_width=8)
ON_LATENTS = EnhancerSettings(
    views=("front", "right", "back", "left"), tile=32, detail_gain=None, diffusion=STABLE_DIFFUSION
)
RUN = Run(show_progress=False)


@pytest.fixture(scope="module")
def renderings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("renders")
    for index, mesh in enumerate((chiral(), ring(), dented_box())):
        painted_views(mesh, 48).write(folder / str(index))
    return [Rendering(each.name, "train", "orthographic", "", str(each)) for each in sorted(folder.iterdir())]


def train(model, renderings, steps, device="cpu", **training):
    schedule = StageSettings(steps=steps, batch=6, learning_rate=0.006, final_rate_share=0.05)
    training = EnhancerTraining(warmup_steps=10, ema_decay=0.9, **training)
    train_enhancer(model, renderings, Degradation(), schedule, training, Run(accelerator=device, show_progress=False))


@pytest.fixture(scope="module")
def trained(renderings, tmp_path_factory):
    torch.manual_seed(0)
    train(model := Enhancer.new(SMALL, EnhancerSources()), renderings, 250)
    model.save(folder := tmp_path_factory.mktemp("model") / "enhancer")
    return folder


def test_it_learns_to_beat_bicubic_enlarging_of_an_unseen_object(trained, device):
    truth = painted_views(ball(0.2).union(ball(0.15, (0.15, 0.2, 0.1))), 56)
    small = truth.resized(28)
    large = Enlarger.load(trained, device=device).enlarge(small, small.pixels[COLOUR, 0], RUN.generator())
    ours, bicubic = (
        np.square(v.over_white() - truth.over_white()).mean((1, 2, 3, 4)) for v in (large, small.resized(56))
    )
    assert (ours < 0.8 * bicubic).all()


def test_the_colour_reads_the_normals_through_the_new_attention_alone(trained):
    network, random = Enhancer.load(trained).network, torch.Generator().manual_seed(0)
    noisy, control = torch.randn((2, 1, 2, 12, 8, 8), generator=random)
    other = control * torch.tensor([-1, 1]).view(2, 1, 1, 1)
    rest = torch.zeros(1, 192), torch.ones(1)

    def change():
        first, second = (network(noisy, torch.tensor([500]), each, *rest)[0, COLOUR] for each in (control, other))
        return (first - second).abs().max()

    assert change() > 1e-4
    for name, weight in network.named_parameters():
        if "attn_joint_mid.to_out" in name:
            weight.data.zero_()
    assert change() < 1e-6


@pytest.mark.parametrize("feedback", [True, False])
def test_refinement_starts_from_renders_of_the_mesh_unless_it_is_the_released_variant(
    trained, feedback, device, monkeypatch
):
    starts, enhance = [], Enlarger.enhance

    def watched(self, views, source, random, start=None):
        starts.append(start)
        return enhance(self, views, source, random, start)

    monkeypatch.setattr(Enlarger, "enhance", watched)
    phase = Phase(resolution=64, steps=10, edges=(0.04, 0.04), rates=(0.2, 0.05))
    refinement = Refinement(rounds=2, feedback=feedback, fit=phase)
    settings = CascadeSettings(grid=48, phases=(phase,), texture_size=128, refinement=refinement)
    views, run = painted_views(ball(), 32), Run(accelerator=device, show_progress=False)
    assert welded(reconstruct(views, settings, run, Enlarger.load(trained, device=device))).is_volume
    assert [each is not None for each in starts] == ([False, True, True] if feedback else [False, False])
    for start in starts[1:] * feedback:
        assert np.abs(start - painted_views(ball(), 64).over_white()).mean() < 0.01


@pytest.mark.parametrize("prediction", ["sample", "epsilon", "v_prediction"])
def test_sampling_undoes_inversion(prediction):
    """With the exact denoiser of data that is normal, with a variance of 1/4."""
    diffusion, sampling = Diffusion(DiffusionSettings(snr_scale=1, prediction=prediction)), SamplingSettings(steps=200)

    def denoise(noisy, timestep, _):
        signal = diffusion.scheduler.alphas_cumprod[timestep]
        variance = signal / 4 + 1 - signal
        clean, noise = signal.sqrt() / 4 * noisy / variance, (1 - signal).sqrt() * noisy / variance
        return {"sample": clean, "epsilon": noise}.get(prediction, signal.sqrt() * noise - (1 - signal).sqrt() * clean)

    clean = torch.linspace(-1, 1, 5)
    noisy, signal = diffusion.invert(denoise, clean, sampling, 0.5), diffusion.scheduler.alphas_cumprod[499]
    torch.testing.assert_close(noisy, 2 * clean * (signal / 4 + 1 - signal).sqrt(), atol=0.02, rtol=0)
    torch.testing.assert_close(diffusion.sample(denoise, noisy, sampling, None, 0.5), clean, atol=0.02, rtol=0)


def test_sheets_hold_the_named_views_in_two_rows():
    pictures, names = np.random.default_rng(0).random((2, 6, 4, 4, 3)), ON_LATENTS.views
    sheets = to_sheets(pictures, names, 10)
    assert np.array_equal(sheets[:, 4:8, :4], pictures[:, 3])
    back = from_sheets(sheets, names, np.zeros_like(pictures))
    assert np.array_equal(back, pictures * np.array([1, 0, 1, 1, 1, 0])[:, None, None, None])


def test_both_domains_are_degraded_alike():
    picture = painted_views(chiral(), 48).over_white()[COLOUR, 0]
    rounds = (Damage(chance=1, blur=(0.2, 3), scale=(0.15, 1.5), jpeg=(30, 95)),) * 2
    first, second = degrade(
        np.array([picture] * 2), Degradation(sharp_share=0, rounds=rounds), np.random.default_rng(0)
    )
    assert np.array_equal(first, second)
    assert 0 < np.abs(first - picture).mean() < 0.1


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """Stable Diffusion and IP-Adapter, as small random ones in their layouts."""
    torch.manual_seed(0)
    base, adapter = tmp_path_factory.mktemp("base"), tmp_path_factory.mktemp("adapter")
    blocks = {"down_block_types": ["CrossAttnDownBlock2D"] * 2, "up_block_types": ["CrossAttnUpBlock2D"] * 2}
    unet = UNet2DConditionModel(block_out_channels=(32, 64), layers_per_block=1, cross_attention_dim=16, **blocks)
    unet.save_pretrained(base / "unet")
    plain.make_vae().save_pretrained(base / "vae")
    letters = [chr(code) + end for code in range(33, 127) for end in ("", "</w>")]
    words = {word: index for index, word in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    ends = {"bos_token_id": len(words) - 2, "eos_token_id": len(words) - 1}
    CLIPTextModel(CLIPTextConfig(vocab_size=len(words), **sizes, **ends)).save_pretrained(base / "text_encoder")
    (base / "tokenizer").mkdir()
    (base / "tokenizer/vocab.json").write_text(json.dumps(words))
    (base / "tokenizer/merges.txt").write_text("#version: 0.2\n")
    (encoder := plain.make_encoder()).save_pretrained(adapter / "models/image_encoder")
    shapes = {
        "proj.weight": (64, encoder.config.projection_dim),
        "proj.bias": (64,),
        "norm.weight": (16,),
        "norm.bias": (16,),
    }
    weights = {"image_proj": {name: torch.randn(shape) for name, shape in shapes.items()}, "ip_adapter": {}}
    for index, name in enumerate(unet.attn_processors):
        for x in "kv" * ("attn2" in name):
            width = unet.get_submodule(name.removesuffix(".processor")).query_dim
            weights["ip_adapter"][f"{index}.to_{x}_ip.weight"] = torch.randn(width, 16) / 4
    flat = {f"{part}.{name}": value for part, each in weights.items() for name, value in each.items()}
    save_file(flat, adapter / "models/ip-adapter_sd15.safetensors")
    unet._load_ip_adapter_weights([weights], low_cpu_mem_usage=False)
    return EnhancerSources(stable_diffusion=str(base), ip_adapter=str(adapter)), unet


def test_it_starts_as_stable_diffusion_with_the_ip_adapter_as_diffusers_loads_it(pretrained):
    sources, unet = pretrained
    model = Enhancer.new(ON_LATENTS, sources)
    noisy, control, token = (
        torch.randn(1, 2, 4, 8, 8),
        torch.rand(1, 2, 3, 32, 32),
        model.token(torch.rand(1, 32, 32, 3)),
    )
    extra = {"image_embeds": [token.expand(2, -1)[:, None]]}
    expected = unet(noisy[0], 300, model.network.prompts[:2], added_cond_kwargs=extra).sample
    found = model.network(noisy, torch.tensor([300]), control, token, torch.ones(1))[0]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert model.network.prompts.shape == (3, 77, 16)
    assert len(model.network.prompts.unique(dim=0)) == 3


def test_on_stable_diffusion_the_controlnet_alone_trains_and_the_saved_model_runs(
    pretrained, renderings, device, tmp_path
):
    model = Enhancer.new(ON_LATENTS, pretrained[0])
    before = {name: value.clone() for name, value in model.network.state_dict().items()}
    train(model, renderings, 3, device, optimiser="adamw", gradient_checkpointing=True, precision="bf16-mixed")
    model.save(tmp_path / "model")
    enlarger = Enlarger.load(tmp_path / "model", EnhancerSampling(steps=4, guidance=3, strength=0.5), device)
    changed = [
        name for name, value in enlarger.model.network.state_dict().items() if not value.cpu().equal(before[name])
    ]
    assert all(name.startswith("controlnet.") for name in changed)
    assert any("joint_mid" in name for name in changed)
    views = painted_views(chiral(), 16)
    large, plainly = enlarger.enlarge(views, views.pixels[COLOUR, 0], RUN.generator()), views.resized(32)
    same = np.abs(to_bytes(large.over_white()).astype(int) - to_bytes(plainly.over_white())).max((0, 2, 3, 4)) <= 1
    assert same.tolist() == [False, True, False, False, False, True]


def test_missing_parts_are_named(pretrained, tmp_path):
    with pytest.raises(ViewbenchError, match="holds no models/image_encoder"):
        Enhancer.new(ON_LATENTS, pretrained[0].model_copy(update={"ip_adapter": str(tmp_path)}))
    with pytest.raises(ViewbenchError, match="is no enhancer"):
        Enhancer.load(tmp_path)
