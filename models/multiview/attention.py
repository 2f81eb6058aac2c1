"""A transformer block whose attention spans the views, and then the two domains.

Pictures are laid out object x domain x view, so those that attend to each other are found by reshaping.
"""

from collections.abc import Mapping
from typing import Any, Literal

from diffusers import Transformer2DModel
from diffusers.models.attention_processor import Attention
from torch import Tensor, nn

from viewbench.datasets.sixview import DOMAINS

Place = Literal["mid", "last"]  # of cross-domain attention: after the self-attention, or at the block's end


class MultiViewBlock(nn.Module):
    """Takes over the layers of a diffusers transformer block."""

    def __init__(self, block: Any, views: int, together: int) -> None:
        super().__init__()
        self.views, self.together = views, together  # in each domain; and how many of them attend to each other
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
        pairs = norm(x).reshape(-1, len(DOMAINS), self.views, *x.shape[1:]).transpose(1, 2)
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
        x = x + self.attn1(self.norm1(x).reshape(-1, self.together * x.shape[1], x.shape[2])).reshape_as(x)
        x = self._across_domains(x, "mid") if joint else x
        if encoder_hidden_states.shape[1] == 1:  # every attention weight is 1, so queries and keys have no effect
            x = x + self.attn2.to_out[0](self.attn2.to_v(encoder_hidden_states))
        else:
            x = x + self.attn2(self.norm2(x), encoder_hidden_states)
        x = x + self.ff(self.norm3(x))
        return self._across_domains(x, "last") if joint else x


def take_over_blocks(network: nn.Module, views: int, together: int) -> list[MultiViewBlock]:
    """Replace each transformer block of a diffusers network."""
    for module in list(network.modules()):
        if isinstance(module, Transformer2DModel):
            blocks = (MultiViewBlock(block, views, together) for block in module.transformer_blocks)
            module.transformer_blocks = nn.ModuleList(blocks)
    return [module for module in network.modules() if isinstance(module, MultiViewBlock)]
