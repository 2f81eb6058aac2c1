"""The two factors of the split sum: the light, filtered by roughness, and the table of the material's response."""

import math
from functools import cache

import numpy as np
import torch
from numpy.polynomial.legendre import Legendre
from numpy.polynomial.polynomial import Polynomial
from scipy.stats import qmc
from torch import Tensor, nn

from viewbench.core.images import Array
from viewbench.models.fields.backbones import Waves
from viewbench.models.transparent.layers import head, radiance
from viewbench.models.transparent.settings import Networks

TABLE_SIZE, DRAWS = 32, 8192


def split_sum(cosine: Array, roughness: Array) -> Array:
    """... x 2: the scale and the bias of F0, for GGX with height-correlated Smith masking."""
    view, alpha2 = cosine[..., None], roughness[..., None] ** 4
    turn, share = (qmc.Sobol(2, scramble=False).random(DRAWS) + 0.5 / DRAWS).T
    half = np.sqrt((1 - share) / (1 + (alpha2 - 1) * share))  # each of these is a cosine to the normal
    between = np.sqrt((1 - view**2) * (1 - half**2)) * np.cos(np.pi * turn) + view * half
    light = (2 * between * half - view).clip(0)
    masking = light * np.sqrt(view**2 * (1 - alpha2) + alpha2) + view * np.sqrt(light**2 * (1 - alpha2) + alpha2)
    weights, fresnel = 2 * light * between / (masking * half), (1 - between) ** 5
    return np.stack([((1 - fresnel) * weights).mean(-1), (fresnel * weights).mean(-1)], -1)


@cache
def _table() -> Array:
    centres = (np.arange(TABLE_SIZE) + 0.5) / TABLE_SIZE
    return split_sum(*np.meshgrid(centres, centres)).transpose(2, 0, 1).astype(np.float32)


def response(cosine: Tensor, roughness: Tensor) -> tuple[Tensor, ...]:
    """`split_sum` of ... x 1 tensors, from a table."""
    places = 2 * torch.cat([cosine, roughness], -1).view(1, 1, -1, 2) - 1
    table = torch.from_numpy(_table()).to(cosine.device)[None]
    found = nn.functional.grid_sample(table, places, padding_mode="border", align_corners=False)
    return found.view(2, *cosine.shape).unbind()


class Directions(nn.Module):
    """Ref-NeRF's integrated encoding: spherical harmonics of degrees 1, 2, 4 and so on, which fade with roughness."""

    polynomials: Tensor
    orders: Tensor
    fading: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        terms = [(2**k, order) for k in range(count) for order in range(2**k + 1)]
        polynomials = np.zeros((terms[-1][0] + 1, len(terms)))
        for column, (degree, order) in enumerate(terms):
            scale = (2 * degree + 1) / (4 * math.pi) * math.factorial(degree - order) / math.factorial(degree + order)
            factors = Legendre.basis(degree).deriv(order).convert(kind=Polynomial).coef
            polynomials[: len(factors), column] = (-1) ** order * scale**0.5 * factors
        self.register_buffer("polynomials", torch.tensor(polynomials), False)  # float32 would cancel at degree 16
        self.register_buffer("orders", torch.tensor([order for _, order in terms]), False)
        self.register_buffer("fading", torch.tensor([degree * (degree + 1) / 2 for degree, _ in terms]), False)
        self.width = 2 * len(terms)

    def forward(self, directions: Tensor, roughness: Tensor) -> Tensor:
        (x, y, z), powers = directions.unbind(-1), len(self.polynomials)
        heights = (torch.linalg.vander(z.double(), N=powers) @ self.polynomials).float()
        rings = torch.view_as_real(torch.linalg.vander(torch.complex(x, y), N=powers)).index_select(-2, self.orders)
        encoded: Tensor = rings * (heights * (-self.fading * roughness).exp())[..., None]
        return encoded.flatten(-2)


class Light(nn.Module):
    """Distant light; with `indirect`, also that of the object itself, where it is predicted to be in the way."""

    def __init__(self, networks: Networks) -> None:
        super().__init__()
        self.directions, self.waves = Directions(networks.harmonics), Waves.positional(3, networks.octaves)
        self.far = head(self.directions.width, 3, networks, math.log(0.5))
        self.near = self.blocked = None
        if networks.indirect:
            self.near = head(self.directions.width + self.waves.width, 3, networks, math.log(0.5))
            self.blocked = head(2 * self.waves.width, 1, networks, -0.95)

    def direct(self, directions: Tensor, roughness: Tensor) -> Tensor:
        return radiance(self.far(self.directions(directions, roughness)))

    def occlusion(self, points: Tensor, directions: Tensor) -> Tensor:
        assert self.blocked is not None
        raw: Tensor = self.blocked(torch.cat([self.waves(points.detach()), self.waves(directions.detach())], -1))
        return (raw + 1) / 2

    def forward(self, points: Tensor, normals: Tensor, mirrored: Tensor, roughness: Tensor) -> tuple[Tensor, ...]:
        """The diffuse light; and the mirrored light, at this roughness and at none."""
        blurs = torch.stack([torch.ones_like(roughness), roughness, torch.zeros_like(roughness)])
        lights = radiance(self.far(encoded := self.directions(torch.stack([normals, mirrored, mirrored]), blurs)))
        if self.near is None:
            return lights.unbind()
        near = radiance(self.near(torch.cat([encoded[1:], torch.stack([self.waves(points)] * 2)], -1)))
        return lights[0], *torch.lerp(lights[1:], near, self.occlusion(points, mirrored).clamp(0, 1))
