"""The training pictures as latents: folded from pixels as they are drawn, or encoded once by the VAE and CLIP."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from viewbench.core.files import atomic
from viewbench.core.images import Array, composite, to_floats
from viewbench.datasets.packed import PackedViews, Rows, mirror
from viewbench.datasets.sixview import COLOUR
from viewbench.models.codec import PixelCodec, VaeCodec, clip_tokens
from viewbench.models.multiview.model import mirror_far_views
from viewbench.trainers.fit_settings import MultiViewTraining, TrainingPictures


@dataclass(frozen=True)
class Latents:
    """One object's, by domain."""

    means: Tensor  # domain x view x channels x h x w
    deviations: Tensor | None = None
    tokens: Tensor | None = None  # of the front views


class Pictures(Protocol):
    @property
    def views(self) -> PackedViews: ...

    def draw(self, row: int, random: np.random.Generator) -> Latents: ...


def _as_drawn(pixels: Array, background: float, masks: bool, mirror_far: bool) -> Tensor:
    pictures = composite(pixels, background)
    if masks:  # a third domain, for the first stage: black on white, whatever the background
        pictures = np.concatenate([pictures, 1 - to_floats(pixels[:1, ..., [3, 3, 3]])])
    return mirror_far_views(mirror_far, torch.from_numpy(pictures))


@dataclass(frozen=True)
class FoldedPictures:
    views: PackedViews
    mirror_far: bool
    codec: PixelCodec
    pictures: TrainingPictures
    training: MultiViewTraining

    def draw(self, row: int, random: np.random.Generator) -> Latents:
        pixels = np.array(self.views.rows[row]["pixels"])
        if self.training.mirror and random.random() < 0.5:
            pixels = mirror(pixels)
        if self.training.swap_colours:
            pixels[COLOUR] = pixels[COLOUR][..., [*random.permutation(3), 3]]
        return Latents(self.codec.encode(_as_drawn(pixels, 1.0, self.pictures.masks, self.mirror_far)))


@dataclass(frozen=True)
class EncodedPictures:
    views: PackedViews
    encoded: Rows

    def draw(self, row: int, random: np.random.Generator) -> Latents:
        backgrounds = self.encoded[row]
        record = backgrounds[random.integers(len(backgrounds))]
        return Latents(*(torch.from_numpy(record[name].astype(np.float32)) for name in backgrounds.dtype.names))


def encode_part(
    views: PackedViews, rows: range, mirror_far: bool, pictures: TrainingPictures, vae: Any, encoder: Any, out: Path
) -> None:
    """Write row x background records of the fields of `Latents`. Both encoders are frozen, so once is enough."""
    codec, records = VaeCodec(vae), []
    for row in rows:
        pixels = views.rows[row]["pixels"]
        for background in pictures.backgrounds:
            drawn = _as_drawn(pixels, background, pictures.masks, mirror_far).to(vae.device)
            fields = [*codec.moments(drawn), *([] if encoder is None else [clip_tokens(encoder, drawn[:, 0])])]
            records.append(tuple(field.cpu().numpy() for field in fields))
    kinds = [(name, np.float16, field.shape) for name, field in zip(Latents.__annotations__, records[0], strict=False)]
    with atomic(out) as scratch:
        np.save(scratch, np.array(records, kinds).reshape(len(rows), -1))
