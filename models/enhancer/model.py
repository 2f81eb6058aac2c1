"""The whole enhancer: its network, its schedule, and any frozen VAE and image encoder; and its files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import atomic_folder, read_json, read_record, write_record
from viewbench.datasets.sixview import DOMAINS
from viewbench.models.codec import PixelCodec, VaeCodec, clip_tokens
from viewbench.models.diffusion import Diffusion
from viewbench.models.enhancer.network import EnhancerNetwork
from viewbench.models.enhancer.settings import EnhancerSettings, EnhancerSources
from viewbench.models.enhancer.sources import locate_sources
from viewbench.models.pretrained import encode_prompts, load_image_encoder, load_vae, read_weights

RECORD, WEIGHTS = "enhancer.json", "network.safetensors"
PROMPTS = ("4views, multiview normal map", "4views, multiview color", "")  # the released enhancer's
THUMBNAIL = 8  # without an image encoder, the input picture's token is a picture of this size
CONTROL_WIDTHS = (16, 32, 96, 256)  # a level for each halving from pixels to latents


@dataclass(frozen=True)
class Enhancer:
    """Pictures are ... x height x width x RGB, on white."""

    settings: EnhancerSettings
    network: EnhancerNetwork
    vae: Any = None
    image_encoder: Any = None

    @cached_property
    def diffusion(self) -> Diffusion:
        return Diffusion(self.settings.diffusion)

    def _codec(self, device: torch.device | None = None) -> PixelCodec | VaeCodec:
        return PixelCodec(0, self.settings.fold) if self.vae is None else VaeCodec(self.vae.to(device))

    @cached_property
    def latent_shape(self) -> tuple[int, ...]:
        """Of one tile."""
        codec = self._codec()
        return len(DOMAINS), codec.channels, *[self.settings.tile // codec.stride] * 2

    def encode(self, pictures: Tensor, control: Tensor) -> Tensor:
        """With a `detail_gain`, the latents hold only what the control picture lacks."""
        codec, gain = self._codec(pictures.device), self.settings.detail_gain
        return codec.encode(pictures) if gain is None else gain * (codec.encode(pictures) - codec.encode(control))

    def decode(self, latents: Tensor, control: Tensor) -> Tensor:
        codec, gain = self._codec(latents.device), self.settings.detail_gain
        return codec.decode(latents if gain is None else latents / gain + codec.encode(control))

    def control_input(self, control: Tensor) -> Tensor:
        return self._codec(control.device).encode(control) if self.vae is None else control.movedim(-1, -3)

    def token(self, pictures: Tensor) -> Tensor:
        if self.image_encoder is not None:
            return clip_tokens(self.image_encoder.to(pictures.device), pictures)
        return 1 - F.adaptive_avg_pool2d(pictures.movedim(-1, -3), THUMBNAIL).flatten(-3)

    def predict(
        self, network: Any, noisy: Tensor, timesteps: Tensor, control: Tensor, token: Tensor, keep: Tensor, scale: float
    ) -> Tensor:
        scaled = self.diffusion.network_input(noisy, timesteps)
        prediction: Tensor = network(scaled, timesteps, self.control_input(control), token, keep, scale)
        return prediction

    @classmethod
    def new(cls, settings: EnhancerSettings, sources: EnhancerSources) -> Self:
        """What training starts from. Weights that are not pretrained come from torch's global random stream."""
        if files := locate_sources(sources):
            return cls._from_stable_diffusion(settings, files)
        channels, kinds = PixelCodec(0, settings.fold).channels, ["CrossAttn" * each for each in settings.attention]
        unet = {
            "in_channels": channels,
            "out_channels": channels,
            "down_block_types": [f"{kind}DownBlock2D" for kind in kinds],
            "up_block_types": [f"{kind}UpBlock2D" for kind in reversed(kinds)],
            "block_out_channels": list(settings.widths),
            "layers_per_block": settings.layers,
            "norm_num_groups": settings.norm_groups,
            "cross_attention_dim": settings.token_width,
            "attention_head_dim": settings.heads,
        }
        sizes = {"control_channels": channels, "control_widths": [settings.widths[0]], "prompt_tokens": 2}
        network = EnhancerNetwork({"unet": unet, "image_width": 3 * THUMBNAIL**2, **sizes})
        # A ControlNet starts at zero to spare the UNet's training. This UNet has none, and would only be kept waiting.
        steering = network.controlnet
        for layer in (steering.controlnet_cond_embedding.conv_out, *steering.controlnet_down_blocks):
            layer.reset_parameters()
        for parameter in network.unet.conv_out.parameters():
            torch.nn.init.zeros_(parameter)
        return cls(settings, network)

    @classmethod
    def _from_stable_diffusion(cls, settings: EnhancerSettings, files: dict[str, Path]) -> Self:
        vae, encoder = load_vae(files["vae"].parent), load_image_encoder(files["image_encoder"].parent)
        prompts = encode_prompts(PROMPTS, files["text_encoder"].parent, files["vocabulary"], files["merges"])
        with reading(folder := files["unet"].parent, "Stable Diffusion's UNet"):
            config = {key: value for key, value in read_json(folder / "config.json").items() if key[0] != "_"}
            if settings.tile % (stride := VaeCodec(vae).stride * 2 ** (len(config["block_out_channels"]) - 1)):
                raise ViewbenchError(f"enhancer.model.tile must be a multiple of {stride}, for this VAE and UNet")
            layout = {
                "unet": config,
                "image_width": encoder.config.projection_dim,
                "control_channels": 3,
                "control_widths": list(CONTROL_WIDTHS[: len(vae.config.block_out_channels)]),
                "prompt_tokens": prompts.shape[1],
            }
            network = EnhancerNetwork(layout, read_weights(folder))
            network.prompts.data.copy_(prompts)
        with reading(files["adapter"], "an IP-Adapter of this UNet"):
            network.take_adapter(load_file(files["adapter"]))
        return cls(settings, network, vae, encoder)

    def save(self, folder: Path) -> None:
        fields = {"settings": self.settings.model_dump(mode="json"), "layout": self.network.layout}
        with atomic_folder(folder) as out:
            write_record(out / RECORD, "enhancer", fields | {"pretrained": self.vae is not None})
            save_file(
                {name: each.cpu().contiguous() for name, each in self.network.state_dict().items()}, out / WEIGHTS
            )
            if self.vae is not None:
                self.vae.save_pretrained(out / "vae")
                self.image_encoder.save_pretrained(out / "image_encoder")

    @classmethod
    def load(cls, folder: Path, device: torch.device | str = "cpu") -> Self:
        if not (folder / RECORD).is_file():
            raise ViewbenchError(f"{folder}: is no enhancer, as it has no {RECORD}; see outputs/models/<seed>/enhancer")
        record = read_record(folder / RECORD, "enhancer")
        with reading(folder / WEIGHTS, "the enhancer's weights"):
            settings, network = (
                EnhancerSettings.parse(record["settings"], str(folder)),
                EnhancerNetwork(record["layout"]),
            )
            network.load_state_dict(load_file(folder / WEIGHTS))
        network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        if not record["pretrained"]:
            return cls(settings, network)
        return cls(settings, network, load_vae(folder / "vae"), load_image_encoder(folder / "image_encoder"))
