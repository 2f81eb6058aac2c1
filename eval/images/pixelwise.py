"""PSNR, SSIM and the angular error of normal maps. Pictures are height x width x channels, in [0, 1]."""

import numpy as np

from viewbench.core.images import Array
from viewbench.eval.protocols import ImageRules

SSIM_RADIUS = 5


def psnr(picture: Array, truth: Array, rules: ImageRules, mask: Array | None) -> float:
    import torch
    from torchmetrics.functional.image import peak_signal_noise_ratio

    first, second = (torch.from_numpy(each if mask is None else each[mask]).double() for each in (picture, truth))
    return min(peak_signal_noise_ratio(first, second, data_range=1.0).item(), rules.psnr_cap)


def ssim(picture: Array, truth: Array, rules: ImageRules, mask: Array | None) -> float:
    """With a mask: the mean over the windows that are centred in it."""
    import torch
    from torchmetrics.functional.image import structural_similarity_index_measure

    inner = (slice(SSIM_RADIUS, -SSIM_RADIUS),) * 2
    # torchmetrics would divide 0 by 0 for the range of two flat pictures.
    span = rules.ssim_range or float(max(np.ptp(picture), np.ptp(truth))) or 1.0
    if rules.ssim_border == "zeros":
        picture, truth = (np.pad(each, ((SSIM_RADIUS,), (SSIM_RADIUS,), (0,))) for each in (picture, truth))
    first, second = (torch.from_numpy(each).permute(2, 0, 1)[None] for each in (picture, truth))
    _, full = structural_similarity_index_measure(first, second, data_range=span, return_full_image=True)
    windows = full[0].mean(0).numpy()
    if rules.ssim_border != "reflect":
        windows = windows[inner]
    if mask is not None:
        windows = windows[mask[inner] if rules.ssim_border == "valid" else mask]
    if not windows.size:
        raise ValueError(f"SSIM has no window in the mask, which lies within {SSIM_RADIUS} pixels of the border")
    return float(windows.mean(dtype=float))


def _decode(rgba: Array) -> tuple[Array, Array]:
    """Vectors, and where there is one: transparent, white, black and mid-grey pixels are background."""
    vectors = 2 * rgba[..., :3].astype(float) - 1
    lengths = np.linalg.norm(vectors, axis=-1)
    return vectors, (rgba[..., 3] > 0.5) & (lengths > 0.05) & (lengths < 1.5)


def normal_angle(picture: Array, truth: Array, mask: Array | None) -> float:
    """Mean degrees over the true surface, from RGBA. Where the prediction shows background, it counts as 90."""
    (first, predicted), (second, surface) = _decode(picture), _decode(truth)
    if not (surface := surface if mask is None else surface & mask).any():
        raise ValueError("the true picture shows no normals")
    first, second = first[surface], second[surface]
    angles = np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), (first * second).sum(-1))
    return float(np.where(predicted[surface], np.degrees(angles), 90).mean())
