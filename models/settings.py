"""Settings of the diffusion core and the multi-view network. params.yaml says what each does."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from viewbench.core.settings import Fraction, Settings, Share


class DiffusionSettings(Settings):
    schedule: Literal["cosine", "stable_diffusion"] = "cosine"
    snr_scale: PositiveFloat = 0.005
    scale_input: bool = True
    prediction: Literal["sample", "epsilon", "v_prediction"] = "sample"
    min_snr: PositiveFloat | None = None
    spacing: Literal["trailing", "leading"] = "trailing"


STABLE_DIFFUSION = DiffusionSettings(
    schedule="stable_diffusion", snr_scale=1, scale_input=False, prediction="epsilon", min_snr=5, spacing="leading"
)


class SamplingSettings(Settings):
    steps: int = Field(4, ge=1, le=1000)
    guidance: NonNegativeFloat = 1.0
    eta: Fraction = 0.0

    @field_validator("steps")
    @classmethod
    def _even_strides(cls, steps: int) -> int:
        # diffusers' DDIM step assumes a whole stride. With any other it would denoise to the wrong level.
        if 1000 % steps:
            raise ValueError(f"{steps} does not divide the 1000 training timesteps; try 5, 10, 20, 25 or 50")
        return steps


class Pretrained(Settings):
    """Each is a folder or a Hugging Face id."""

    vae: str | None = Field(None, min_length=1)
    image_encoder: str | None = Field(None, min_length=1)
    unet: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _tokens_go_with_latents(self) -> Self:
        if self.image_encoder and not self.vae:
            raise ValueError("an image_encoder needs a vae")
        return self


class UNetSettings(Settings):
    fold: PositiveInt = 4
    widths: tuple[PositiveInt, ...] = Field((64, 64, 64), min_length=1)
    attention: tuple[bool, ...] = (False, True, True)
    layers: PositiveInt = 1
    heads: PositiveInt = 4
    norm_groups: PositiveInt = 8
    token_width: PositiveInt = 64
    diffusion: DiffusionSettings = DiffusionSettings()

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        if len(self.attention) != len(self.widths):
            raise ValueError("attention needs one true or false for each of the widths")
        if any(width % self.heads or width % self.norm_groups for width in self.widths):
            raise ValueError("each of the widths must be a multiple of heads and of norm_groups")
        return self


class MultiViewSettings(UNetSettings):
    resolution: int = Field(64, ge=8, multiple_of=8)
    fill: Share | None = None
    mirror_far_views: bool = True
    camera_switcher: bool = True
    legacy_views: bool = False

    @property
    def crop(self) -> int:
        """What a model without a VAE sees. An object lies within 0.5 of the origin, in a picture 1.35 wide."""
        return self.resolution * 3 // 4

    def against_perspective(self, has_vae: bool) -> str | None:
        """Why it cannot draw perspective views, in which an object can reach 91% of the way to the edge."""
        if not self.camera_switcher:
            return "and the model has no camera_switcher"
        if not has_vae and (self.fill or 1) > 0.75:
            return "so a model without a VAE needs a fill of 0.75 or less"
        return None
