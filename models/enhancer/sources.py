"""Where the enhancer's pretrained parts lie, in the layouts of Stable Diffusion 1.5 and of IP-Adapter."""

from pathlib import Path

from viewbench.core.hub import locate, locate_file, weight_file
from viewbench.models.enhancer.settings import EnhancerSources

ADAPTER = "models/ip-adapter_sd15.safetensors"


def locate_sources(sources: EnhancerSources) -> dict[str, Path]:
    """The main file of each part, downloaded if need be. Its other files lie beside it."""
    if sources.stable_diffusion is None or sources.ip_adapter is None:
        return {}
    base = sources.stable_diffusion
    return {part: weight_file(locate(base, part)) for part in ("unet", "vae", "text_encoder")} | {
        "merges": locate_file(base, "tokenizer/merges.txt"),
        "vocabulary": locate_file(base, "tokenizer/vocab.json"),
        "image_encoder": weight_file(locate(sources.ip_adapter, "models/image_encoder")),
        "adapter": locate_file(sources.ip_adapter, ADAPTER),
    }
