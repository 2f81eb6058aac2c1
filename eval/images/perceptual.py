"""LPIPS, in two steps, so that the truth's features serve every method."""

import warnings
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import lpips
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from viewbench.core.images import Array
from viewbench.eval.images.weights import WEIGHTS, load_pinned

HEADS = {
    "vgg": "a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868",
    "alex": "df73285e35b22355a2df87cdb6b70b343713b667eddbda73e1977e0c860835c0",
}


@cache
def network(backbone: str) -> Any:
    """The lpips package's model. Built without values and then loaded strictly, it cannot run on random weights."""
    with warnings.catch_warnings(action="ignore"), torch.device("meta"):  # it uses an old torchvision argument
        model = lpips.LPIPS(net=backbone, pretrained=False, pnet_rand=True, verbose=False)
    features = WEIGHTS[backbone].load("features.")
    # "slice2.5.weight" is torchvision's "features.5.weight".
    state = {name: features[f"features.{name.partition('.')[2]}"] for name in model.net.state_dict()}
    model.net.load_state_dict(state, assign=True)
    heads = load_pinned(Path(str(files("lpips")), f"weights/v0.1/{backbone}.pth"), HEADS[backbone], "LPIPS 0.1")
    model.lins.load_state_dict({name.removeprefix("lin"): value for name, value in heads.items()}, assign=True)
    model.scaling_layer = lpips.ScalingLayer()
    return model.to(memory_format=torch.channels_last)


class Lpips:
    """The distance to a batch of true pictures, batch x height x width x RGB."""

    def __init__(self, backbone: str, signed: bool, truths: Array, masks: Array | None) -> None:
        self.model, self.signed = network(backbone), signed
        self.masks = None if masks is None else torch.from_numpy(masks).float()
        self.truths = self._features(truths)

    @torch.inference_mode()
    def _features(self, pictures: Array) -> list[Tensor]:
        batch = torch.from_numpy(2 * pictures - 1 if self.signed else pictures).permute(0, 3, 1, 2)
        layers = [layer.permute(0, 2, 3, 1) for layer in self.model.net(self.model.scaling_layer(batch))]
        return [layer.div_(torch.linalg.vector_norm(layer, dim=-1, keepdim=True) + 1e-10) for layer in layers]

    @torch.inference_mode()
    def __call__(self, pictures: Array) -> Array:
        total = np.zeros(len(pictures))
        for layer, truth, head in zip(self._features(pictures), self.truths, self.model.lins, strict=True):
            distances = layer.sub_(truth).square_() @ head.model[-1].weight.flatten()
            shares = torch.ones(1) if self.masks is None else F.adaptive_avg_pool2d(self.masks, distances.shape[1:])
            total += ((distances * shares).sum((1, 2)) / shares.expand_as(distances).sum((1, 2))).numpy()
        return total
