"""A text-conditioned UNet with an IP-Adapter, steered by a ControlNet that attends across the two domains."""

from collections.abc import Mapping
from typing import Any

import torch
from diffusers import ControlNetModel, UNet2DConditionModel
from diffusers.models.attention_processor import IPAdapterAttnProcessor2_0
from diffusers.models.embeddings import ImageProjection
from torch import Tensor, nn

from viewbench.datasets.sixview import DOMAINS
from viewbench.models.multiview.attention import take_over_blocks

IMAGE_TOKENS = 4


class EnhancerNetwork(nn.Module):
    """`layout` rebuilds it: the UNet's configuration, and the sizes of the control, the prompts and the token."""

    def __init__(self, layout: Mapping[str, Any], unet_weights: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        self.layout = dict(layout)
        self.unet: Any = UNet2DConditionModel.from_config(dict(layout["unet"]))
        if unet_weights is not None:
            self.unet.load_state_dict(unet_weights)
        self.controlnet: Any = ControlNetModel.from_unet(
            self.unet,
            conditioning_channels=layout["control_channels"],
            conditioning_embedding_out_channels=tuple(layout["control_widths"]),
        )
        for block in take_over_blocks(self.controlnet, views=1, together=1):
            block.add_cross_domain_attention("mid")
        width = self.unet.config.cross_attention_dim
        # For each domain, and then for none.
        self.prompts = nn.Parameter(torch.randn(len(DOMAINS) + 1, layout["prompt_tokens"], width))
        self.image_projection = ImageProjection(layout["image_width"], width, IMAGE_TOKENS)
        for attention in self._cross_attention():
            attention.set_processor(IPAdapterAttnProcessor2_0(attention.query_dim, width, [IMAGE_TOKENS], 1.0))

    def _cross_attention(self) -> list[Any]:
        return [module for name, module in self.unet.named_modules() if name.endswith(".attn2")]

    def take_adapter(self, weights: Mapping[str, Tensor]) -> None:
        """IP-Adapter's file numbers all of the UNet's attention layers, of which every second one is ours."""
        names = {"image_embeds": "proj", "norm": "norm"}
        self.image_projection.load_state_dict(
            {f"{a}.{kind}": weights[f"image_proj.{b}.{kind}"] for a, b in names.items() for kind in ("weight", "bias")}
        )
        for index, attention in enumerate(self._cross_attention()):
            attention.processor.load_state_dict(
                {f"to_{x}_ip.0.weight": weights[f"ip_adapter.{2 * index + 1}.to_{x}_ip.weight"] for x in "kv"}
            )

    def train_only(self, controlnet_alone: bool) -> None:
        self.requires_grad_(not controlnet_alone)
        self.controlnet.requires_grad_(True)

    def forward(
        self, noisy: Tensor, timesteps: Tensor, control: Tensor, token: Tensor, keep: Tensor, scale: float = 1.0
    ) -> Tensor:
        """`noisy` and `control` are example x domain x channels x h x w. The rest have a value for each example.

        Where `keep` is 0, the prompt and the token are hidden; the control never is.
        """
        domains = len(DOMAINS)
        prompts = torch.where(keep[:, None, None, None] > 0, self.prompts[:domains], self.prompts[domains]).flatten(
            0, 1
        )
        tokens = self.image_projection(token * keep[:, None]).repeat_interleave(domains, 0)
        latents, control = (x.flatten(0, 1).contiguous(memory_format=torch.channels_last) for x in (noisy, control))
        steps = timesteps.repeat_interleave(domains)
        down, middle = self.controlnet(
            latents, steps, prompts, control, scale, cross_attention_kwargs={"joint": True}, return_dict=False
        )
        output = self.unet(
            latents,
            steps,
            (prompts, [tokens]),
            down_block_additional_residuals=down,
            mid_block_additional_residual=middle,
        )
        prediction: Tensor = output.sample.unflatten(0, noisy.shape[:2])
        return prediction
