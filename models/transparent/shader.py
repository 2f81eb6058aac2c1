"""The colour of a surface point, in linear light."""

import math

import torch
from torch import Tensor, nn

from viewbench.models.fields.backbones import Waves
from viewbench.models.transparent.layers import head, radiance
from viewbench.models.transparent.light import Light, response
from viewbench.models.transparent.settings import Networks, Shading
from viewbench.rendering.refraction import dot, schlick


class Shader(nn.Module):
    """`glass` is NU-NeRF's; `opaque` lacks its transmission; `neus` is one network, with no physics."""

    def __init__(self, features: int, shading: Shading, networks: Networks, clearness: float = 0.0) -> None:
        """`clearness` is the logit of the transmission at the start."""
        super().__init__()
        self.shading, self.waves = shading, Waves.positional(3, networks.octaves)
        if shading == "neus":
            self.paint = head(features + 6 + self.waves.width, 3, networks, -1.0)
            return
        self.light, self.material = Light(networks), head(features + 3, 6, networks, [0, 0, 0, 0, 0, clearness])
        if shading == "glass":
            self.refraction = head(2 * self.waves.width, 3, networks, math.log(0.25))

    def reflected(self, features: Tensor, points: Tensor, normals: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
        """What the surface sends back along a ray, and the share that it lets through from behind."""
        cosine = -dot(normals, directions)
        mirrored = directions + 2 * cosine * normals
        material = self.material(torch.cat([features, points], -1)).sigmoid()
        albedo, metallic, roughness, transmission = material.split([3, 1, 1, 1], -1)
        scale, bias = response(cosine, roughness)
        ambient, blurred, sharp = self.light(points, normals, mirrored, roughness)
        diffuse = (1 - metallic) * albedo * ambient
        specular = ((0.04 * (1 - metallic) + metallic * albedo) * scale + bias) * blurred
        if self.shading == "opaque":
            return diffuse + specular, torch.zeros_like(cosine)
        glint = (fresnel := schlick(cosine)) * sharp
        return torch.lerp(diffuse + specular, glint, transmission), transmission * (1 - fresnel)

    def refracted(self, points: Tensor, directions: Tensor) -> Tensor:
        """A network is smooth, so this is a mean of what is seen through the glass, which is all that stage 1 needs."""
        return radiance(self.refraction(torch.cat([self.waves(points), self.waves(directions)], -1)))

    def forward(self, features: Tensor, points: Tensor, normals: Tensor, directions: Tensor) -> Tensor:
        if self.shading == "neus":
            return radiance(self.paint(torch.cat([features, points, normals, self.waves(directions)], -1)))
        colour, through = self.reflected(features, points, normals, directions)
        return colour if self.shading == "opaque" else colour + through * self.refracted(points, directions)
