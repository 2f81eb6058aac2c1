"""What tells the network which picture to draw: the view, the camera type and the domain."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from viewbench.datasets.sixview import COLOUR, NORMALS
from viewbench.geometry.cameras import AZIMUTHS, VIEWS, CameraType
from viewbench.models.settings import MultiViewSettings

TRUE_ANGLES = {view: (0.0, azimuth * math.pi / 180) for view, azimuth in AZIMUTHS.items()}
# The released weights learned these, from a tilted set of poses. They name the views, and do not describe them.
LEGACY_ANGLES = {
    "front": (0.0, 0.0),
    "front_right": (-0.2362, 0.8124),
    "right": (-0.1686, 1.6935),
    "back": (0.5220, 3.1416),
    "left": (0.6907, 4.8351),
    "front_left": (0.3733, 5.5860),
}
CAMERA_SWITCHES = {"orthographic": (0, 1), "perspective": (1, 0)}
DOMAIN_SWITCHES = {NORMALS: (1, 0), COLOUR: (0, 1), None: (0, 0)}


def label_width(settings: MultiViewSettings) -> int:
    return 14 if settings.camera_switcher else 10


def labels(
    settings: MultiViewSettings,
    domains: Sequence[int | None],
    camera: CameraType = "orthographic",
    views: Sequence[str] = VIEWS,
) -> Tensor:
    """domain x view x width: sines, then cosines, of (0, polar angle, azimuth, [camera type,] domain).

    A domain of None turns the switcher off.
    """
    angles = LEGACY_ANGLES if settings.legacy_views else TRUE_ANGLES
    kind = CAMERA_SWITCHES[camera] if settings.camera_switcher else ()
    values = torch.tensor([[(0, *angles[v], *kind, *DOMAIN_SWITCHES[domain]) for v in views] for domain in domains])
    return torch.cat([values.sin(), values.cos()], -1)
