"""The released recipe, written plainly from its description, as a reference. Batches are (domain, object, view)."""

import json

import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, DDIMScheduler, Transformer2DModel, UNet2DConditionModel
from diffusers.models.attention_processor import Attention
from safetensors.torch import save_file
from torch import nn
from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection
from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

SMALL = {"widths": [32, 32], "attention": [True, False], "layers": 1, "heads": 2, "norm_groups": 8, "token_width": 16}
POLAR = [0, -0.2362, -0.1686, 0.5220, 0.6907, 0.3733]
AZIMUTH = [0, 0.8124, 1.6935, 3.1416, 4.8351, 5.5860]


def attend(layer, x, spread):
    """`spread` gives each picture its own copy of the keys, and of the values, that it attends to."""
    parts = layer.to_q(x), spread(layer.to_k(x)), spread(layer.to_v(x))
    mixed = F.scaled_dot_product_attention(*(part.unflatten(2, (layer.heads, -1)).transpose(1, 2) for part in parts))
    return layer.to_out[0](mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, block, joint):
        super().__init__()
        self.joint, width, heads = joint, block.attn1.query_dim, block.attn1.heads
        for name, layer in block.named_children():
            self.add_module(name, layer)
        for name in joint.values():
            self.add_module(f"norm_{name}", nn.LayerNorm(width))
            self.add_module(f"attn_{name}", Attention(width, heads=heads, dim_head=width // heads))

    def across_domains(self, x, place):
        if place not in self.joint:
            return x
        norm, layer = (getattr(self, f"{kind}_{self.joint[place]}") for kind in ("norm", "attn"))
        return x + attend(layer, norm(x), lambda t: torch.cat(t.chunk(2), 1).repeat(2, 1, 1))

    def forward(self, x, encoder_hidden_states, **_):
        x = x + attend(
            self.attn1, self.norm1(x), lambda t: t.reshape(len(t) // 6, -1, t.shape[2]).repeat_interleave(6, 0)
        )
        x = self.across_domains(x, "mid")
        x = x + self.attn2(self.norm2(x), encoder_hidden_states)
        return self.across_domains(x + self.ff(self.norm3(x)), "last")


def make_unet(sizes=SMALL, label_width=None, joint=None):
    """Without a label, Stable Diffusion's. `joint` names the cross-domain layers by their place."""
    kinds = ["CrossAttn" * attends for attends in sizes["attention"]]
    label = {"class_embed_type": "projection", "projection_class_embeddings_input_dim": label_width}
    unet = UNet2DConditionModel(
        sample_size=8, in_channels=8 if label_width else 4, block_out_channels=sizes["widths"],
        down_block_types=[f"{kind}DownBlock2D" for kind in kinds], layers_per_block=sizes["layers"],
        up_block_types=[f"{kind}UpBlock2D" for kind in kinds[::-1]], norm_num_groups=sizes["norm_groups"],
        attention_head_dim=sizes["heads"], cross_attention_dim=sizes["token_width"], **(label if label_width else {}),
    )  # fmt: skip
    for module in list(unet.modules()) if label_width else ():
        if isinstance(module, Transformer2DModel):
            module.transformer_blocks = nn.ModuleList(Block(block, joint or {}) for block in module.transformer_blocks)
    return unet


def make_vae():
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 3, "up_block_types": ["UpDecoderBlock2D"] * 3}
    return AutoencoderKL(block_out_channels=[8, 8, 8], norm_num_groups=4, **blocks).eval()


def make_encoder(**sizes):
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = CLIPVisionConfig(**(sizes or small | {"image_size": 28, "patch_size": 14, "projection_dim": 16}))
    return CLIPVisionModelWithProjection(config).eval()


def make_scheduler():
    return DDIMScheduler(
        1000, 0.00085, 0.012, "scaled_linear", clip_sample=False, set_alpha_to_one=False, steps_offset=1
    )


def write_checkpoint(folder, unet, vae=None, encoder=None, pickled=False):
    """In the layout of the released ones, whose blocks have classes of their own."""
    (folder / "unet").mkdir(parents=True)
    config = json.loads(unet.to_json_string())
    if config["class_embed_type"]:
        config["down_block_types"] = [k + "MV2D" * k.startswith("Cross") for k in config["down_block_types"]]
        config |= {"_class_name": "UNetMV2DConditionModel", "num_views": 6, "multiview_attention": True}
    (folder / "unet/config.json").write_text(json.dumps(config))
    save, suffix = (torch.save, "bin") if pickled else (save_file, "safetensors")
    save(unet.state_dict(), folder / f"unet/diffusion_pytorch_model.{suffix}")
    for name, part in {"vae": vae, "image_encoder": encoder, "scheduler": vae and make_scheduler()}.items():
        if part is not None:
            part.save_pretrained(folder / name)
    return folder


def label_rows(domains, objects, camera=()):
    rows = [
        [0, p, a, *camera, *d] for d in domains for _ in range(objects) for p, a in zip(POLAR, AZIMUTH, strict=True)
    ]
    return torch.cat([torch.tensor(rows).sin(), torch.tensor(rows).cos()], 1)


@torch.no_grad()
def conditions(vae, encoder, inputs):
    """Of N x 3 x height x width pictures in [0, 1]."""
    small = F.interpolate(inputs, encoder.config.image_size, mode="bicubic", antialias=True).clamp(0, 1)
    mean, deviation = inputs.new_tensor([OPENAI_CLIP_MEAN, OPENAI_CLIP_STD])[..., None, None]
    latents = vae.encode(2 * inputs - 1).latent_dist.mode() * vae.config.scaling_factor
    return latents, encoder((small - mean) / deviation).image_embeds[:, None]


def loss(unet, vae, encoder, scheduler, inputs, targets, labels, timesteps, noise, vae_noise):
    """Each argument has a row for each picture, so an object's input picture is encoded once for each."""
    with torch.no_grad():
        normal = vae.encode(2 * targets - 1).latent_dist
        clean = (normal.mean + normal.std * vae_noise) * vae.config.scaling_factor
    source, tokens = conditions(vae, encoder, inputs)
    noisy = scheduler.add_noise(clean, noise, timesteps)
    prediction = unet(torch.cat([noisy, source], 1), timesteps, tokens, class_labels=labels).sample
    signal = scheduler.alphas_cumprod.to(noisy.device)[timesteps]
    snr = signal / (1 - signal)
    return ((prediction.float() - noise).square().mean((1, 2, 3)) * snr.clamp(max=5) / snr).mean()


@torch.no_grad()
def generate(unet, vae, encoder, picture, labels, latents, steps, guidance):
    (scheduler := make_scheduler()).set_timesteps(steps)
    source, tokens = conditions(vae, encoder, picture.expand(12, -1, -1, -1))
    for timestep in scheduler.timesteps:
        free, told = (unet(torch.cat([latents, k * source], 1), timestep, k * tokens, labels).sample for k in (0, 1))
        latents = scheduler.step(free + guidance * (told - free), timestep, latents).prev_sample
    return (vae.decode(latents / vae.config.scaling_factor).sample / 2 + 0.5).clamp(0, 1)
