"""A diffusers UNet whose attention spans the six views, and then the two domains.

Weights have the names that they have in Stable Diffusion and in Wonder3D's checkpoints.
"""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from diffusers import ModelMixin as ModelMixin  # `from_pretrained` of a pipeline looks for this name here
from diffusers import UNet2DConditionModel
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from viewbench.geometry.cameras import VIEWS
from viewbench.models.multiview.attention import MultiViewBlock, Place, take_over_blocks

TOKEN_GRID = 4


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
        for block in take_over_blocks(self, len(VIEWS), len(VIEWS) if multiview_attention else 1):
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

    def widened(self, more_in: int, more_out: int) -> MultiViewUNet:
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
