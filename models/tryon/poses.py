"""How a network sees a pose: as tokens, as one pooled vector, and optionally as maps on its grid."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from viewbench.datasets.tryon.keypoints import JOINTS, ON_ARMS, ON_TORSO

SPREAD = 0.05  # of a map's bump, in picture widths
LOCATIONS = 2  # the maps that give each cell its place in the picture
ANCHORS = np.concatenate([ON_TORSO, ON_ARMS])
MAPS = len(ANCHORS) + LOCATIONS


def pose_maps(poses: Tensor, size: int) -> Tensor:
    """Batch x MAPS x size x size. A place whose joints are missing has no bump."""
    weights = torch.tensor(ANCHORS, dtype=torch.float32, device=poses.device)
    line = (torch.arange(size, device=poses.device) + 0.5) / size
    with torch.autocast(poses.device.type, enabled=False):
        places, found = weights @ poses[..., :2], (weights.abs() @ (1 - poses[..., 2:])) < 1e-4
    spread = max(SPREAD, 0.5 / size)
    x, y = torch.exp(-0.5 * ((places[..., None] - line) / spread).square()).unbind(2)
    location = torch.stack(torch.meshgrid(line - 0.5, line - 0.5, indexing="xy")).expand(len(poses), -1, -1, -1)
    maps = torch.cat([(y * found)[..., None] * x[..., None, :], location], 1)
    return maps.contiguous(memory_format=torch.channels_last)


class PoseEmbedding(nn.Module):
    """A linear embedding for each joint of each pose, and CLIP's attention pooling over the joints."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(2 * JOINTS * 3 * width))  # flat, so that it is not taken for a matrix
        self.query, self.keys_values, self.out = (nn.Linear(width, count * width) for count in (1, 2, 1))

    def forward(self, poses: Tensor) -> tuple[Tensor, Tensor]:
        """From batch x 2 x joints x 3: the tokens of both poses, and the sum of their pooled vectors."""
        centred = torch.cat([4 * (poses[..., :2] - 0.5) * poses[..., 2:], 2 * poses[..., 2:] - 1], -1)
        tokens = torch.einsum("bpjc,pjcw->bpjw", centred, self.weights.view(2, JOINTS, 3, -1)) / 2
        pooled = F.scaled_dot_product_attention(
            self.query(tokens.mean(2, keepdim=True)), *self.keys_values(tokens).chunk(2, -1)
        )
        return tokens.flatten(1, 2), self.out(pooled.sum((1, 2)))
