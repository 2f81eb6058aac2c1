"""Make a model: from random weights, from Stable Diffusion, from one of ours, or from a released Wonder3D."""

import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.files import check_record, read_json
from viewbench.core.hub import locate
from viewbench.models.codec import VaeCodec
from viewbench.models.diffusion import Diffusion
from viewbench.models.multiview.labels import label_width
from viewbench.models.multiview.model import FORMAT, MultiViewModel, describe, make_codec
from viewbench.models.multiview.unet import MultiViewUNet
from viewbench.models.pretrained import load_frozen_parts, read_weights
from viewbench.models.settings import STABLE_DIFFUSION, MultiViewSettings, Pretrained

# Options of the released network that we do not build, with the values that its checkpoints have.
FIXED = {
    "num_views": 6,
    "multiview_attention": True,
    "sparse_mv_attention": False,
    "mvcd_attention": False,
    "use_linear_projection": False,
    "class_embeddings_concat": False,
}
NEW_IN_WONDER3D = ("class_embedding.", "image_token.")


def check_parts(settings: MultiViewSettings, vae: Any, encoder: Any) -> None:
    if vae is not None and settings.resolution % (stride := VaeCodec(vae).stride * 2 ** (len(settings.widths) - 1)):
        raise ViewbenchError(f"multiview.model.resolution must be a multiple of {stride}, for this VAE and UNet")
    if encoder is not None and (width := encoder.config.projection_dim) != settings.token_width:
        raise ViewbenchError(f"multiview.model.token_width must be the image encoder's, {width}")


def _assemble(settings: MultiViewSettings, vae: Any, encoder: Any, **options: Any) -> MultiViewModel:
    check_parts(settings, vae, encoder)
    channels = make_codec(settings, vae).channels
    unet = MultiViewUNet(
        2 * channels, channels, list(settings.widths), list(settings.attention), settings.layers, settings.norm_groups,
        settings.token_width, settings.heads, label_width(settings), channels if encoder is None else None, **options,
    )  # fmt: skip
    return MultiViewModel(unet, Diffusion(settings.diffusion).scheduler, vae, encoder, describe(settings))


def _unet_weights(folder: Path) -> dict[str, Tensor]:
    """With the cross-domain layers of early releases under their later names."""

    def renamed(name: str) -> str:
        return re.sub(r"_joint\.", "_joint_last.", name).replace("_joint_twice.", "_joint_mid.")

    return {renamed(name): value for name, value in read_weights(folder).items()}


def _places(weights: dict[str, Tensor]) -> list[str]:
    return [place for place in ("mid", "last") if any(f"_joint_{place}." in name for name in weights)]


def _fill(unet: MultiViewUNet, weights: dict[str, Tensor], folder: Path, may_lack: tuple[str, ...] = ()) -> None:
    with reading(folder, "this UNet's weights"):
        if missing := [name for name in unet.take_weights(weights) if not name.startswith(may_lack)]:
            raise ValueError(f"it lacks {some(missing, 3)}")


def _own_record(folder: Path) -> dict[str, object] | None:
    index = folder.parent / "model_index.json"
    record: dict[str, object] | None = read_json(index).get("viewbench") if index.is_file() else None
    return record


def required_settings(folder: Path) -> dict[str, Any]:
    """The settings that the UNet in a folder decides. A plain Stable Diffusion one leaves the labels open."""
    if (record := _own_record(folder)) is not None:
        return dict(check_record(record, folder.parent / "model_index.json", FORMAT)["settings"])
    with reading(file := folder / "config.json", "a UNet's configuration"):
        config = read_json(file)
        if odd := [f"{key}: {config[key]}" for key, value in FIXED.items() if config.get(key, value) != value]:
            raise ViewbenchError(f"{file}: is a variant that viewbench does not build ({some(odd)})")
        values = {
            "widths": config["block_out_channels"],
            "attention": [kind.startswith("CrossAttn") for kind in config["down_block_types"]],
            "layers": config["layers_per_block"],
            "heads": config["attention_head_dim"],
            "norm_groups": config["norm_num_groups"],
            "token_width": config["cross_attention_dim"],
        }
        if config.get("class_embed_type") != "projection":
            return values
        switcher = {10: False, 14: True}[config["projection_class_embeddings_input_dim"]]
    return values | {"camera_switcher": switcher, "legacy_views": True, "mirror_far_views": False}


def _released_diffusion(root: Path) -> dict[str, Any]:
    values = STABLE_DIFFUSION.model_dump()
    if (file := root / "scheduler/scheduler_config.json").is_file():
        config, known = read_json(file), {"beta_schedule": "scaled_linear", "beta_start": 0.00085, "beta_end": 0.012}
        if any(config.get(key) != value for key, value in known.items()):
            raise ViewbenchError(f"{file}: is not Stable Diffusion's noise schedule")
        values["prediction"] = config.get("prediction_type", "epsilon")
    return values


def load_model(source: str | Path, base: str | None = None) -> MultiViewModel:
    """One of ours, or a released Wonder3D or Wonder3D++, whose VAE and image encoder may come from `base`."""
    folder = locate(str(source), "unet")
    values, weights = required_settings(folder), _unet_weights(folder)
    if (record := _own_record(folder)) is not None:
        index = read_json(folder.parent / "model_index.json")
        vae, encoder = load_frozen_parts(
            *(str(source) if index[part][0] else None for part in ("vae", "image_encoder"))
        )
        with reading(folder / "config.json", "a UNet's configuration"):
            config = read_json(folder / "config.json")
            unet = MultiViewUNet(
                **{name: config[name] for name in MultiViewUNet._get_init_keys(MultiViewUNet) - {"self"}}
            )
        scheduler = Diffusion(MultiViewSettings.parse(values, str(source)).diffusion).scheduler
        model = MultiViewModel(unet, scheduler, vae, encoder, record)
    elif "legacy_views" in values:
        vae, encoder = load_frozen_parts(base or str(source), base or str(source))
        values |= {
            "resolution": VaeCodec(vae).stride * read_json(folder / "config.json").get("sample_size", 32),
            "fill": 192 / 256,
            "diffusion": _released_diffusion(folder.parent),
        }
        model = _assemble(MultiViewSettings.parse(values, str(source)), vae, encoder, cross_domain=_places(weights))
    else:
        raise ViewbenchError(f"{source}: is no multi-view model: its UNet has no label for the views")
    _fill(model.unet, weights, folder)
    model.unet.eval()
    return model


def check_start(settings: MultiViewSettings, source: str) -> Path:
    """The folder of the UNet that training starts from."""
    folder, own = locate(source, "unet"), settings.model_dump(mode="json")
    needed = {k: v for k, v in required_settings(folder).items() if k not in ("resolution", "fill", "diffusion")}
    if wrong := [f"{key}: {str(value).lower()}" for key, value in needed.items() if own[key] != value]:
        raise ViewbenchError(f"{source}: to start from it, multiview.model needs {'; '.join(wrong)}")
    return folder


def new_model(settings: MultiViewSettings, pretrained: Pretrained, multiview_attention: bool = True) -> MultiViewModel:
    """What training starts from. Weights that are not pretrained come from torch's global random stream."""
    vae, encoder = load_frozen_parts(pretrained.vae, pretrained.image_encoder)
    if pretrained.unet is None:
        return _assemble(settings, vae, encoder, multiview_attention=multiview_attention)
    weights = _unet_weights(folder := check_start(settings, pretrained.unet))
    model = _assemble(settings, vae, encoder, multiview_attention=multiview_attention, cross_domain=_places(weights))
    if len(weights.get("conv_out.bias", torch.empty(0))) != model.codec.channels:
        raise ViewbenchError(f"{pretrained.unet}: works on other latents; see multiview.pretrained.vae")
    _fill(model.unet, weights, folder, () if "legacy_views" in required_settings(folder) else NEW_IN_WONDER3D)
    return model
