"""The models of the two stages. Rays are in the frame in which the object lies in the unit sphere."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from viewbench.models.fields.backbones import Hashed, Waves
from viewbench.models.fields.hashgrid import HashGrid
from viewbench.models.transparent.background import Background
from viewbench.models.transparent.layers import head
from viewbench.models.transparent.settings import Interface, Networks, Shading
from viewbench.models.transparent.shader import Shader
from viewbench.models.transparent.solid import Seen, Solid
from viewbench.rendering.refraction import Glass
from viewbench.rendering.shell import Crossing, Shell
from viewbench.rendering.volume import sphere_span

INNER_RADIUS = 0.25
TILT_SCALE = 0.2  # slows its learning
RANGES = (0.9, 2.1), (1.0, 2.0), (0.0, 0.4)  # of the index, the wall's index, and its thickness


class Outer(nn.Module):
    def __init__(self, networks: Networks, shading: Shading) -> None:
        super().__init__()
        self.solid, self.background = Solid(networks, shading, networks.radius), Background(networks)

    def look(self, origins: Tensor, directions: Tensor, generator: torch.Generator | None = None) -> Seen:
        enter, leave = (each.clamp(min=0)[:, None] for each in sphere_span(origins, directions))
        seen: Seen = self.solid(origins + enter * directions, directions, leave - enter, generator)
        return seen

    def forward(self, origins: Tensor, directions: Tensor) -> Tensor:
        seen = self.look(origins, directions)
        colour: Tensor = seen.colour + (1 - seen.opacity) * self.background(origins, directions)
        return colour


class GlassField(nn.Module):
    """The glass at each point of the shell: three numbers for all of it, and a network's departures from them."""

    def __init__(self, interface: Interface, networks: Networks) -> None:
        super().__init__()
        self.interface, self.waves = interface, Waves.positional(3, 2)
        self.straight = False  # the control that bends no ray
        self.logits, self.departure = nn.Parameter(torch.tensor([0.0, 0, -2])), head(self.waves.width, 3, networks)
        nn.init.zeros_(self.departure[-1].weight)  # type: ignore[arg-type]

    def of_logits(self, logits: Tensor) -> Glass:
        if self.straight:
            return Glass(torch.ones_like(logits[..., :1]))
        low, high = logits.new_tensor(RANGES).T
        values = torch.lerp(low, high, logits.sigmoid()).split(1, -1)
        return Glass(*values) if self.interface == "thick" else Glass(values[0])

    def forward(self, points: Tensor) -> Glass:
        return self.of_logits(self.logits + self.departure(self.waves(points)))


class Tilt(nn.Module):
    """A smooth correction of the shell's normals. Refraction shows them better than outlines do."""

    def __init__(self) -> None:
        super().__init__()
        self.grid = Hashed(HashGrid(6, 6, 14, 12))

    def forward(self, points: Tensor) -> Tensor:
        offsets: Tensor = TILT_SCALE * self.grid(points).view(-1, 4, 3).sum(1)
        return offsets


class Nested(nn.Module):
    """Stage 2. The shell's mesh and stage 1's background stay as they are."""

    def __init__(self, outer: Outer, shell: Shell, interface: Interface, shading: Shading, tilt: bool = False) -> None:
        super().__init__()
        networks = outer.solid.networks
        self.shell, self.background = shell, deepcopy(outer.background).requires_grad_(False)
        self.solid, self.glass = Solid(networks, shading, INNER_RADIUS, clearness=-2.0), GlassField(interface, networks)
        self.waves = Waves.positional(3, 2)
        self.surface = Shader(self.waves.width, "glass", networks, clearness=4.0)
        self.tilt = Tilt() if tilt else None
        if outer.solid.shader.shading != "neus":
            self.surface.light.load_state_dict(outer.solid.shader.light.state_dict())

    def through(
        self, origins: Tensor, directions: Tensor, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Crossing, Seen]:
        """For rays that hit the shell. Where one cannot be followed out, a network predicts what lies behind."""
        way = self.shell.trace(origins, directions, self.glass, self.tilt)
        point, outside = way.entry.point, way.outside
        reflected, entering = self.surface.reflected(self.waves(point), point, way.entry.normal, directions)
        seen = self.solid(way.inside.origin, way.inside.direction, way.length * way.inside.sound, generator)
        traced = way.passing * self.background(outside.origin * outside.sound, outside.direction)
        behind = torch.where(outside.sound, traced, self.surface.refracted(point, directions))
        return reflected + entering * (seen.colour + (1 - seen.opacity) * behind), way, seen

    def forward(self, origins: Tensor, directions: Tensor) -> Tensor:
        colour: Tensor = self.background(origins, directions)
        if (hit := self.shell.faces_hit(origins, directions) >= 0).any():
            colour[hit] = self.through(origins[hit], directions[hit])[0]
        return colour
