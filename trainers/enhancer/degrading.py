"""Make the enhancer's control pictures from true ones."""

import io

import numpy as np
from PIL import Image, ImageFilter

from viewbench.core.images import Array, to_bytes, to_floats
from viewbench.models.enhancer.settings import SCALE
from viewbench.trainers.enhancer.settings import Degradation


def _between(bounds: tuple[float, float], random: np.random.Generator) -> float:
    return float(random.uniform(min(bounds), max(bounds)))


def _through(image: Image.Image, scale: float) -> Image.Image:
    width, height = (max(1, round(scale * side)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC)


def _jpeg(image: Image.Image, quality: int) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def degrade(pictures: Array, degradation: Degradation, random: np.random.Generator) -> Array:
    """Domain x height x width x RGB floats: damaged alike in both domains, halved, and enlarged again.

    Some are left sharp, since in refinement the enhancer is given what it has drawn before.
    """
    if random.random() < degradation.sharp_share:
        return pictures
    images = [Image.fromarray(picture) for picture in to_bytes(pictures)]
    width, height = images[0].size
    for damage in degradation.rounds:
        if random.random() < damage.chance:
            blur, scale = ImageFilter.GaussianBlur(_between(damage.blur, random)), _between(damage.scale, random)
            images = [_through(image.filter(blur), scale) for image in images]
            if damage.jpeg is not None:
                quality = round(_between(damage.jpeg, random))
                images = [_jpeg(image, quality) for image in images]
    for size in ((width // SCALE, height // SCALE), (width, height)):
        images = [image.resize(size, Image.Resampling.BICUBIC) for image in images]
    return to_floats(np.array(images))
