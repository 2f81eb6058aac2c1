"""Pretrained weights. Each comes from a fixed address, and none is unpickled beyond plain tensors."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import safe_open

from viewbench.core.errors import ViewbenchError, reading
from viewbench.core.files import file_digest
from viewbench.core.hub import download

if TYPE_CHECKING:  # to fetch takes no torch
    from torch import Tensor


@dataclass(frozen=True)
class HubWeights:
    repository: str
    revision: str
    sha256: str

    def fetch(self) -> Path:
        try:
            return download(self.repository, "model.safetensors", self.revision)
        except Exception as error:
            raise ViewbenchError(
                f"{self.repository}: its weights are not in the Hugging Face cache, and cannot be downloaded "
                f"({type(error).__name__}); see `viewbench download`, or 'Weights' in docs/scoring.md"
            ) from error

    def load(self, prefix: str = "") -> dict[str, Tensor]:
        if file_digest(path := self.fetch()) != self.sha256:
            raise ViewbenchError(f"{path}: is damaged, or is not {self.repository}; delete it to download it again")
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys() if name.startswith(prefix)}  # noqa: SIM118


def load_pinned(path: Path, sha256_prefix: str, what: str) -> dict[str, Tensor]:
    """Torch reads its old format only by unpickling, which is allowed here for a file whose whole hash is known."""
    import torch

    if not (found := file_digest(path)).startswith(sha256_prefix):
        raise ViewbenchError(f"{path}: is damaged, or is not {what}")
    with reading(path, "weights"):
        state: dict[str, Tensor] = torch.load(path, "cpu", weights_only=found != sha256_prefix)
    return state


@dataclass(frozen=True)
class TorchWeights:
    url: str
    sha256_prefix: str

    @property
    def path(self) -> Path:
        import torch

        return Path(torch.hub.get_dir(), "checkpoints", self.url.rsplit("/", 1)[-1])

    def fetch(self) -> Path:
        import torch
        from huggingface_hub import is_offline_mode

        if not self.path.exists():
            if is_offline_mode():
                raise ViewbenchError(f"{self.path}: is missing, and this machine is offline; see `viewbench download`")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                torch.hub.download_url_to_file(self.url, str(self.path), self.sha256_prefix)
            except (OSError, RuntimeError) as error:
                raise ViewbenchError(
                    f"{self.url}: cannot be downloaded ({error}); put the file at {self.path}, or choose other metrics"
                ) from error
        return self.path

    def load(self, prefix: str = "") -> dict[str, Tensor]:
        state = load_pinned(self.fetch(), self.sha256_prefix, f"the file at {self.url}")
        return {name: value for name, value in state.items() if name.startswith(prefix)}


WEIGHTS: dict[str, HubWeights | TorchWeights] = {
    "vgg": HubWeights(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
    "torchvision": HubWeights(
        "timm/inception_v3.tv_in1k",
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    ),
    "dinov2": HubWeights(
        "timm/vit_small_patch14_dinov2.lvd142m",
        "4610ca143709d58a633b6397a74412c2c3842454",
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    ),
    "alex": TorchWeights("https://download.pytorch.org/models/alexnet-owt-7be5be79.pth", "7be5be79"),
    "original": TorchWeights(
        "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/weights-inception-2015-12-05-6726825d.pth",
        "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
    ),
}
