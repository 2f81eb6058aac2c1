"""Wonder3D's network: a diffusers UNet whose attention spans the six views, and then the two domains.

Tensors are laid out object x domain x view x ..., so the pictures that attend to each other are found by reshaping.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from diffusers import Transformer2DModel, UNet2DConditionModel
from diffusers.models.attention_processor import Attention
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from viewbench.core.errors import reading
from viewbench.core.files import atomic_folder, read_record, write_record
from viewbench.datasets.sixview import COLOUR, DOMAINS, NORMALS
from viewbench.geometry.cameras import AZIMUTHS, VIEWS
from viewbench.models.codec import PixelCodec
from viewbench.models.diffusion import Diffusion
from viewbench.models.settings import MultiViewSettings, SamplingSettings

LABEL_WIDTH = 14
TOKEN_GRID = 4
FAR_VIEWS = ("back", "left")


def labels(domains: Sequence[int | None], views: Sequence[str] = VIEWS) -> Tensor:
    """domain x view x 14: sines, then cosines, of (0, elevation, azimuth, camera type, domain switch).

    The camera type is orthographic, (0, 1). A domain of None turns the switcher off.
    """
    switches = {NORMALS: (1, 0), COLOUR: (0, 1), None: (0, 0)}
    values = torch.tensor(
        [[(0, 0, AZIMUTHS[v] * torch.pi / 180, 0, 1, *switches[domain]) for v in views] for domain in domains]
    )
    return torch.cat([values.sin(), values.cos()], -1)


class MultiViewBlock(nn.Module):
    """Takes over the layers of a diffusers transformer block, under the names that Wonder3D's checkpoints use."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.norm1, self.attn1 = block.norm1, block.attn1
        self.norm2, self.attn2 = block.norm2, block.attn2
        self.norm3, self.ff = block.norm3, block.ff
        self.norm_joint_mid: nn.Module | None = None
        self.attn_joint_mid: Any = None
        # With one image token every attention weight is 1, so queries and keys have no effect.
        for unused in (self.norm2, self.attn2.to_q, self.attn2.to_k):
            unused.requires_grad_(False)

    def add_cross_domain_attention(self) -> None:
        width, heads = self.attn1.query_dim, self.attn1.heads
        self.norm_joint_mid = nn.LayerNorm(width)
        self.attn_joint_mid = Attention(width, heads=heads, dim_head=width // heads)
        for parameter in self.attn_joint_mid.to_out.parameters():  # the bias too, or the model would change at once
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, encoder_hidden_states: Tensor, **_: object) -> Tensor:
        _count, tokens, width = x.shape
        x = x + self.attn1(self.norm1(x).reshape(-1, len(VIEWS) * tokens, width)).reshape_as(x)
        if self.norm_joint_mid is not None:
            pairs = self.norm_joint_mid(x).reshape(-1, len(DOMAINS), len(VIEWS), tokens, width).transpose(1, 2)
            mixed = self.attn_joint_mid(pairs.reshape(-1, len(DOMAINS) * tokens, width))
            x = x + mixed.reshape(pairs.shape).transpose(1, 2).reshape_as(x)
        x = x + self.attn2.to_out[0](self.attn2.to_v(encoder_hidden_states))
        output: Tensor = x + self.ff(self.norm3(x))
        return output


class MultiViewModel(nn.Module):
    def __init__(self, settings: MultiViewSettings) -> None:
        super().__init__()
        self.settings = settings
        self.codec = PixelCodec((settings.resolution - settings.crop) // 2, settings.fold)
        self.diffusion = Diffusion(settings.diffusion)
        self.image_token = nn.Linear(self.codec.channels * TOKEN_GRID**2, settings.token_width)
        kinds = ["CrossAttn" if attends else "" for attends in settings.attention]
        self.unet: Any = UNet2DConditionModel(
            in_channels=2 * self.codec.channels,
            out_channels=self.codec.channels,
            down_block_types=tuple(f"{kind}DownBlock2D" for kind in kinds),
            up_block_types=tuple(f"{kind}UpBlock2D" for kind in reversed(kinds)),
            block_out_channels=settings.widths,
            layers_per_block=settings.layers,
            norm_num_groups=settings.norm_groups,
            cross_attention_dim=settings.token_width,
            attention_head_dim=settings.heads,  # diffusers reads this as the number of heads
            class_embed_type="projection",
            projection_class_embeddings_input_dim=LABEL_WIDTH,
        )
        for module in list(self.unet.modules()):
            if isinstance(module, Transformer2DModel):
                module.transformer_blocks = nn.ModuleList(map(MultiViewBlock, module.transformer_blocks))

    @property
    def blocks(self) -> list[MultiViewBlock]:
        return [module for module in self.modules() if isinstance(module, MultiViewBlock)]

    @property
    def cross_domain(self) -> bool:
        """Whether it has cross-domain attention, and so needs both domains in each call."""
        return self.blocks[0].norm_joint_mid is not None

    def add_cross_domain_attention(self) -> None:
        for block in self.blocks:
            block.add_cross_domain_attention()

    def mirror(self, pictures: Tensor, views: Sequence[str] = VIEWS) -> Tensor:
        """Between ... x view x height x width x RGB as the cameras see it and as the network draws it, either way.

        Mirrored, the orthographic back view has the input's outline, and the left view the right one's.
        """
        far = torch.tensor([self.settings.mirror_far_views and view in FAR_VIEWS for view in views])
        return torch.where(far.to(pictures.device)[:, None, None, None], pictures.flip(-2), pictures)

    def forward(self, noisy: Tensor, timesteps: Tensor, source: Tensor, label: Tensor, keep: Tensor) -> Tensor:
        """Predict from `noisy`, object x domain x view x channels x h x w.

        For each object: `timesteps` has one value; `source` holds the latents of the input picture; `label` is
        domain x view x 14; `keep` holds two factors, 0 or 1, for the input's latents and for its token.
        """
        token = self.image_token(F.adaptive_avg_pool2d(source, TOKEN_GRID).flatten(1)) * keep[:, 1:]

        def each_picture(values: Tensor) -> Tensor:
            return values[:, None].expand(-1, noisy.shape[1] * noisy.shape[2], *values.shape[1:]).flatten(0, 1)

        scaled = self.diffusion.network_input(noisy, timesteps).flatten(0, 2)
        stacked = torch.cat([scaled, each_picture(source * keep[:, 0, None, None, None])], 1)
        prediction: Tensor = self.unet(
            stacked.contiguous(memory_format=torch.channels_last),
            each_picture(timesteps),
            each_picture(token)[:, None],
            class_labels=label.flatten(0, 2),
        ).sample
        return prediction.reshape_as(noisy)

    @torch.no_grad()
    def generate(
        self,
        picture: Tensor,
        sampling: SamplingSettings,
        generator: torch.Generator,
        domains: Sequence[int] = (NORMALS, COLOUR),
        views: Sequence[str] = VIEWS,
    ) -> Tensor:
        """From a front view on white to domain x view x height x width x RGB, on white."""
        device = self.image_token.weight.device
        source = self.codec.encode(picture.to(device))[None]
        switches = labels(domains, views).to(device)[None]

        def denoise(noisy: Tensor, timestep: Tensor, conditioned: bool) -> Tensor:
            keep = source.new_full((1, 2), float(conditioned))
            return self.forward(noisy, timestep.to(device)[None], source, switches, keep)

        noise = torch.randn((*switches.shape[:3], *source.shape[1:]), generator=generator).to(device)
        return self.mirror(self.codec.decode(self.diffusion.sample(denoise, noise, sampling, generator)[0]), views)

    def save(self, folder: Path) -> None:
        with atomic_folder(folder) as scratch:
            fields = {"settings": self.settings.model_dump(mode="json"), "cross_domain": self.cross_domain}
            write_record(scratch / "model.json", "multiview-model", fields)
            save_file({k: v.cpu().contiguous() for k, v in self.state_dict().items()}, scratch / "model.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = read_record(folder / "model.json", "multiview-model")
        model = cls(MultiViewSettings.parse(record["settings"], str(folder / "model.json")))
        if record["cross_domain"]:
            model.add_cross_domain_attention()
        with reading(folder / "model.safetensors", "this model's weights"):
            model.load_state_dict(load_file(folder / "model.safetensors"))
        return model
