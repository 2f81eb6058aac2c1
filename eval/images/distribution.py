"""Distances between two sets of pictures: Fréchet and kernel distances on a network's features."""

import io
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from viewbench.core.images import Array, resize
from viewbench.core.seeds import rng
from viewbench.eval.images.weights import WEIGHTS

BATCH, CHUNK = 8, 500
KID_SUBSETS, KID_SIZE = 100, 1000
TIMM_MODELS = {"torchvision": ("inception_v3.tv_in1k", 299), "dinov2": ("vit_small_patch14_dinov2.lvd142m", 224)}


@cache
def extractor(network: str) -> Callable[[Array], Tensor]:
    """From RGB bytes, batch x height x width x 3, to features."""
    state = WEIGHTS[network].load()
    if network == "original":
        from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

        torch.save(state, tensors := io.BytesIO())  # it would unpickle a file without limits
        tensors.seek(0)
        inception = FeatureExtractorInceptionV3("inception", ["2048"], tensors).eval()
        return lambda pictures: inception(torch.from_numpy(pictures).permute(0, 3, 1, 2))[0]

    import timm

    name, size = TIMM_MODELS[network]
    with torch.device("meta"):
        model = timm.create_model(name, **({"dynamic_img_size": True} if network == "dinov2" else {}))
    model.load_state_dict(state, assign=True)
    model.reset_classifier(0)
    model.eval().to(memory_format=torch.channels_last)
    mean, deviation = (255 * torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))

    def features(pictures: Array) -> Tensor:
        batch = torch.from_numpy(np.stack([resize(picture, size, size) for picture in pictures]))
        values: Tensor = model(((batch - mean) / deviation).permute(0, 3, 1, 2))
        return values

    return features


class Features:
    """A set's features, kept on disk so that memory does not grow with it."""

    def __init__(self) -> None:
        self.file, self.count, self.width = tempfile.TemporaryFile(), 0, 0  # noqa: SIM115

    def close(self) -> None:
        self.file.close()

    def add(self, rows: Array) -> None:
        self.file.write(rows.astype(np.float32).tobytes())
        self.count, self.width = self.count + len(rows), rows.shape[1]

    @torch.inference_mode()
    def add_pictures(self, network: str, pictures: Array) -> None:
        for start in range(0, len(pictures), BATCH):
            self.add(extractor(network)(pictures[start : start + BATCH]).numpy())

    def rows(self, indices: Iterable[int]) -> Array:
        def row(index: int) -> Array:
            self.file.seek(4 * self.width * int(index))
            return np.frombuffer(self.file.read(4 * self.width), np.float32)

        return np.array([row(index) for index in indices], float)

    def chunks(self) -> Iterator[Array]:
        return (self.rows(range(start, min(start + CHUNK, self.count))) for start in range(0, self.count, CHUNK))

    @cached_property
    def gaussian(self) -> tuple[Array, Array]:
        """The mean, and a factor F of the covariance F'F with no more rows than columns."""
        mean = np.sum([chunk.sum(0) for chunk in self.chunks()], 0) / self.count
        factor = np.zeros((0, self.width))
        for chunk in self.chunks():
            factor = np.concatenate([factor, (chunk - mean) / np.sqrt(self.count - 1)])
            if len(factor) > self.width:
                factor = np.asarray(np.linalg.qr(factor, "r"))
        return mean, factor


def frechet(first: Features, second: Features) -> float:
    """Singular values give the trace of the matrix root exactly, also when there are fewer samples than features."""
    (mean, factor), (other_mean, other_factor) = first.gaussian, second.gaussian
    traces = np.square(factor).sum() + np.square(other_factor).sum()
    return max(
        float(np.square(mean - other_mean).sum() + traces - 2 * linalg.svdvals(factor @ other_factor.T).sum()), 0
    )


def kernel_distance(first: Features, second: Features) -> float:
    """The unbiased estimate, over seeded subsets if the sets are larger than one."""
    from torchmetrics.image.kid import poly_mmd

    random, size = rng("kid"), min(first.count, KID_SIZE)

    def subset(features: Features) -> Tensor:
        return torch.from_numpy(features.rows(random.choice(features.count, size, replace=False)))

    subsets = KID_SUBSETS if first.count > size else 1
    return float(np.mean([poly_mmd(subset(first), subset(second)).item() for _ in range(subsets)]))
