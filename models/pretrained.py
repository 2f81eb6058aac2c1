"""Load frozen parts and plain weights. A file that lacks a tensor is an error: the libraries would make one up."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.hub import locate, weight_file


def read_weights(folder: Path) -> dict[str, Tensor]:
    with reading(file := weight_file(folder), "weights"):
        weights: dict[str, Tensor] = (
            load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
        )
    return weights


def _load(kind: Any, folder: Path, what: str, **options: object) -> Any:
    with reading(folder, what):
        safe = weight_file(folder).suffix == ".safetensors"
        model, report = kind.from_pretrained(folder, output_loading_info=True, use_safetensors=safe, **options)
    if missing := sorted(report["missing_keys"]):
        raise ViewbenchError(f"{folder}: is not {what}: it lacks {some(missing, 3)}")
    return model.float().requires_grad_(False).eval()


def load_vae(folder: Path) -> Any:
    from diffusers import AutoencoderKL

    vae = _load(AutoencoderKL, folder, "a VAE", low_cpu_mem_usage=False)
    vae.register_to_config(_name_or_path="")  # it would be saved, and differ between machines
    return vae


def load_image_encoder(folder: Path) -> Any:
    from transformers import CLIPVisionModelWithProjection
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    return _load(CLIPVisionModelWithProjection, folder, "a CLIP image encoder")


@torch.no_grad()
def encode_prompts(prompts: Sequence[str], folder: Path, vocabulary: Path, merges: Path) -> Tensor:
    """Prompt x token x width, by Stable Diffusion's text encoder."""
    from transformers import CLIPTextModel, CLIPTokenizer

    encoder = _load(CLIPTextModel, folder, "a CLIP text encoder")
    with reading(vocabulary, "a CLIP tokenizer"):
        tokenizer = CLIPTokenizer(str(vocabulary), str(merges))
    ids = tokenizer([*prompts], padding="max_length", max_length=encoder.config.max_position_embeddings).input_ids
    states: Tensor = encoder(torch.tensor(ids)).last_hidden_state
    return states


def load_frozen_parts(vae: str | None, image_encoder: str | None) -> tuple[Any, Any]:
    """Each from a folder or a Hugging Face id, or None."""
    return (
        None if vae is None else load_vae(locate(vae, "vae")),
        None if image_encoder is None else load_image_encoder(locate(image_encoder, "image_encoder")),
    )
