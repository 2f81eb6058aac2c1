"""A diffusers UNet whose attention spans the six views, and then the two domains.

Tensors are laid out object x domain x view x ..., so the pictures that attend to each other are found by reshaping.
Weights have the names that they have in Stable Diffusion and in Wonder3D's checkpoints.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
import torch.nn.functional as F
from diffusers import ModelMixin as ModelMixin  # `from_pretrained` of a pipeline looks for this name here
from diffusers import Transformer2DModel, UNet2DConditionModel
from diffusers.configuration_utils import register_to_config
from diffusers.models.attention_processor import Attention
from torch import Tensor, nn

from viewbench.datasets.sixview import DOMAINS
from viewbench.geometry.cameras import VIEWS

TOKEN_GRID = 4
Place = Literal["mid", "last"]  # of cross-domain attention: after the self-attention, or at the block's end


class MultiViewBlock(nn.Module):
    """Takes over the layers of a diffusers transformer block."""

    def __init__(self, block: Any, views: int) -> None:
        super().__init__()
        self.views = views  # that attend to each other
        self.norm1, self.attn1 = block.norm1, block.attn1
        self.norm2, self.attn2 = block.norm2, block.attn2
        self.norm3, self.ff = block.norm3, block.ff

    def add_cross_domain_attention(self, place: Place) -> None:
        width, heads = self.attn1.query_dim, self.attn1.heads
        attention = Attention(width, heads=heads, dim_head=width // heads)
        for parameter in attention.to_out.parameters():  # the bias too, or the model would change at once
            nn.init.zeros_(parameter)
        self.add_module(f"norm_joint_{place}", nn.LayerNorm(width))
        self.add_module(f"attn_joint_{place}", attention)

    def _across_domains(self, x: Tensor, place: Place) -> Tensor:
        if not hasattr(self, f"attn_joint_{place}"):
            return x
        norm, attention = getattr(self, f"norm_joint_{place}"), getattr(self, f"attn_joint_{place}")
        pairs = norm(x).reshape(-1, len(DOMAINS), len(VIEWS), *x.shape[1:]).transpose(1, 2)
        mixed: Tensor = attention(pairs.reshape(-1, len(DOMAINS) * x.shape[1], x.shape[2]))
        return x + mixed.reshape(pairs.shape).transpose(1, 2).reshape_as(x)

    def forward(
        self,
        x: Tensor,
        attention_mask: None,
        encoder_hidden_states: Tensor,
        encoder_attention_mask: None,
        timestep: object,
        cross_attention_kwargs: Mapping[str, bool],
        class_labels: object,
    ) -> Tensor:
        """diffusers passes these both by name and, under gradient checkpointing, by position."""
        joint = cross_attention_kwargs["joint"]
        # One sequence of all the views' tokens, in place of a copy of the keys and values for each view.
        x = x + self.attn1(self.norm1(x).reshape(-1, self.views * x.shape[1], x.shape[2])).reshape_as(x)
        x = self._across_domains(x, "mid") if joint else x
        # With one image token every attention weight is 1, so queries and keys have no effect.
        x = x + self.attn2.to_out[0](self.attn2.to_v(encoder_hidden_states))
        x = x + self.ff(self.norm3(x))
        return self._across_domains(x, "last") if joint else x


class MultiViewUNet(UNet2DConditionModel):
    """Input channels: the noisy picture, the input picture, and in two ablations one more picture."""

    @register_to_config
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        block_out_channels: Sequence[int],
        attention_levels: Sequence[bool],
        layers_per_block: int,
        norm_num_groups: int,
        cross_attention_dim: int,
        attention_head_dim: int,  # diffusers reads this as the number of heads
        projection_class_embeddings_input_dim: int,
        token_channels: int | None = None,  # without an image encoder, it learns a token from latents of so many
        multiview_attention: bool = True,
        cross_domain: Sequence[Place] = (),
    ) -> None:
        token = nn.Linear(token_channels * TOKEN_GRID**2, cross_attention_dim) if token_channels else None
        kinds, own = ["CrossAttn" if attends else "" for attends in attention_levels], self._internal_dict
        super().__init__(
            in_channels=in_channels,
            out_channels=out_channels,
            down_block_types=tuple(f"{kind}DownBlock2D" for kind in kinds),
            up_block_types=tuple(f"{kind}UpBlock2D" for kind in reversed(kinds)),
            block_out_channels=tuple(block_out_channels),
            layers_per_block=layers_per_block,
            norm_num_groups=norm_num_groups,
            cross_attention_dim=cross_attention_dim,
            attention_head_dim=attention_head_dim,
            class_embed_type="projection",
            projection_class_embeddings_input_dim=projection_class_embeddings_input_dim,
        )
        self.arguments = {name: value for name, value in own.items() if name[0] != "_"}
        self.image_token = token
        views = len(VIEWS) if multiview_attention else 1
        for module in list(self.modules()):
            if isinstance(module, Transformer2DModel):
                module.transformer_blocks = nn.ModuleList(MultiViewBlock(b, views) for b in module.transformer_blocks)
        for block in self.blocks:
            for place in cross_domain:
                block.add_cross_domain_attention(place)

    @property
    def blocks(self) -> list[MultiViewBlock]:
        return [module for module in self.modules() if isinstance(module, MultiViewBlock)]

    def add_cross_domain_attention(self) -> None:
        """Unless it has some. What is added starts as the identity."""
        if not self.arguments["cross_domain"]:
            self.arguments["cross_domain"] = ["mid"]
            self.register_to_config(cross_domain=["mid"])
            for block in self.blocks:
                block.add_cross_domain_attention("mid")

    def train_only(self, shared: bool, cross_domain: bool) -> None:
        for name, parameter in self.named_parameters():
            unused = ".transformer_blocks." in name and any(n in name for n in (".norm2.", "attn2.to_q", "attn2.to_k"))
            parameter.requires_grad_(cross_domain if "_joint_" in name else shared and not unused)

    def take_weights(self, weights: Mapping[str, Tensor]) -> list[str]:
        """Load a network with fewer channels in or out; the new ones start at zero. Returns the names that it lacks."""
        own, padded = self.state_dict(), dict(weights)
        for name in own.keys() & {"conv_in.weight", "conv_out.weight", "conv_out.bias"} & weights.keys():
            padded[name] = torch.zeros_like(own[name])
            padded[name][tuple(map(slice, weights[name].shape))] = weights[name]
        missing, unexpected = self.load_state_dict(padded, strict=False)
        if unexpected:
            raise ValueError(f"it has {len(unexpected)} tensors that the network has not, such as {unexpected[0]}")
        return list(missing)

    def widened(self, more_in: int, more_out: int) -> "MultiViewUNet":
        sizes = {"in_channels": more_in, "out_channels": more_out}
        wider: MultiViewUNet = MultiViewUNet(**self.arguments | {k: self.arguments[k] + n for k, n in sizes.items()})
        wider.take_weights(self.state_dict())
        return wider

    def forward(
        self,
        noisy: Tensor,
        timesteps: Tensor,
        source: Tensor,
        label: Tensor,
        keep: Tensor,
        token: Tensor | None = None,
        extra: Tensor | None = None,
    ) -> Tensor:
        """Predict from `noisy`, object x domain x view x channels x h x w, beside which `extra` has more channels.

        For each object: `timesteps` has a value for each domain; `source` holds the latents of the input picture, and
        `token` its embedding; `label` is domain x view x width; `keep` has two factors, 0 or 1, for those two.
        """
        if self.image_token is not None:
            token = self.image_token(F.adaptive_avg_pool2d(source, TOKEN_GRID).flatten(1))
        assert token is not None
        objects, domains, views = noisy.shape[:3]

        def each_picture(values: Tensor) -> Tensor:
            return values[:, None].expand(-1, domains * views, *values.shape[1:]).flatten(0, 1)

        parts = [noisy.flatten(0, 2), each_picture(source * keep[:, 0, None, None, None])]
        stacked = torch.cat(parts if extra is None else [*parts, extra.flatten(0, 2)], 1)
        output = super().forward(
            stacked.contiguous(memory_format=torch.channels_last),
            timesteps[..., None].expand(objects, domains, views).flatten(),
            each_picture(token * keep[:, 1:])[:, None],
            class_labels=label.flatten(0, 2),
            cross_attention_kwargs={"joint": domains > 1},
        )
        prediction: Tensor = output.sample.unflatten(0, (objects, domains, views))
        return prediction
