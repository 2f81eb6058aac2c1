"""The whole model as a diffusers pipeline: the UNet, its schedule, and any frozen VAE and image encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from diffusers import DiffusionPipeline
from torch import Tensor

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder, check_record, make_record
from viewbench.datasets.sixview import COLOUR, NORMALS
from viewbench.geometry.cameras import VIEWS, CameraType
from viewbench.models.codec import PixelCodec, VaeCodec, clip_tokens
from viewbench.models.diffusion import Diffusion
from viewbench.models.multiview.labels import labels
from viewbench.models.multiview.unet import MultiViewUNet
from viewbench.models.settings import MultiViewSettings, SamplingSettings

FORMAT = "multiview-model"
FAR_VIEWS = ("back", "left")
Condition = dict[str, Tensor]
"""By object: the UNet's source, label and keep, and where the model has them its token and extra."""


def describe(settings: MultiViewSettings) -> dict[str, object]:
    return make_record(FORMAT, {"settings": settings.model_dump(mode="json")})


def mirror_far_views(wanted: bool, pictures: Tensor, views: Sequence[str] = VIEWS) -> Tensor:
    """Between ... x view x height x width x RGB as the cameras see it and as the network draws it, either way.

    Mirrored, the orthographic back view has the input's outline, and the left view the right one's.
    """
    far = torch.tensor([wanted and view in FAR_VIEWS for view in views])
    return torch.where(far.to(pictures.device)[:, None, None, None], pictures.flip(-2), pictures)


def make_codec(settings: MultiViewSettings, vae: Any) -> PixelCodec | VaeCodec:
    return PixelCodec((settings.resolution - settings.crop) // 2, settings.fold) if vae is None else VaeCodec(vae)


def predict(unet: Any, diffusion: Diffusion, noisy: Tensor, timesteps: Tensor, condition: Condition) -> Tensor:
    """`noisy` is object x domain x view x channels x h x w, and `timesteps` object x domain."""
    scaled = diffusion.network_input(noisy.flatten(0, 1), timesteps.flatten()).reshape_as(noisy)
    if unet.config.out_channels == noisy.shape[3]:
        prediction: Tensor = unet(scaled, timesteps, **condition)
        return prediction
    # The ablation in which the second domain is more channels of the first.
    return torch.cat(unet(scaled[:, :1], timesteps[:, :1], **condition, extra=scaled[:, 1:]).chunk(2, 3), 1)


class MultiViewModel(DiffusionPipeline):
    _optional_components: ClassVar[list[str]] = ["vae", "image_encoder"]

    def __init__(
        self,
        unet: MultiViewUNet,
        scheduler: Any,
        vae: Any = None,
        image_encoder: Any = None,
        viewbench: dict[str, object] | None = None,
    ) -> None:
        super().__init__()
        self.register_modules(unet=unet, scheduler=scheduler, vae=vae, image_encoder=image_encoder)
        self.register_to_config(viewbench=viewbench)
        record = check_record(dict(viewbench or {}), index := Path("model_index.json"), FORMAT)
        self.settings = MultiViewSettings.parse(record["settings"], str(index))
        self.diffusion, self.codec = Diffusion(self.settings.diffusion), make_codec(self.settings, vae)

    @property
    def cross_domain(self) -> bool:
        return bool(self.unet.config.cross_domain)

    @torch.no_grad()
    def __call__(
        self,
        picture: Tensor,
        sampling: SamplingSettings,
        generator: torch.Generator,
        camera: CameraType = "orthographic",
        domains: Sequence[int | None] = (NORMALS, COLOUR),
        views: Sequence[str] = VIEWS,
        normals: Tensor | None = None,
    ) -> Tensor:
        """From a front view on white to domain x view x height x width x RGB, on white.

        A domain of None is for a model without the switcher, and `normals` for the second of two models in sequence.
        """
        if camera == "perspective" and (cause := self.settings.against_perspective(self.vae is not None)):
            raise ViewbenchError(f"the camera is perspective, {cause}")
        device = self.unet.device
        picture = picture.to(device)[None]
        folded = self.unet.config.out_channels > self.codec.channels
        label = labels(self.settings, [None] if folded else domains, camera, views)
        condition = {"source": self.codec.encode(picture), "label": label.to(device)[None]}
        if self.image_encoder is not None:
            condition["token"] = clip_tokens(self.image_encoder, picture)
        if normals is not None:
            condition["extra"] = self.codec.encode(
                mirror_far_views(self.settings.mirror_far_views, normals.to(device), views)
            )[None]

        def denoise(noisy: Tensor, timestep: Tensor, conditioned: bool) -> Tensor:
            keep, timesteps = noisy.new_full((1, 2), float(conditioned)), timestep.to(device).expand(1, len(domains))
            return predict(self.unet, self.diffusion, noisy, timesteps, condition | {"keep": keep})

        noise = torch.randn((1, len(domains), len(views), *condition["source"].shape[1:]), generator=generator)
        latents = self.diffusion.sample(denoise, noise.to(device), sampling, generator)[0]
        return mirror_far_views(self.settings.mirror_far_views, self.codec.decode(latents), views)

    def save(self, folder: Path) -> None:
        self.unet.to("cpu", memory_format=torch.contiguous_format)
        with atomic_folder(folder) as scratch:
            self.save_pretrained(scratch, safe_serialization=True)
