"""`rasterization`, with the interface of gsplat's."""

from typing import Any, Literal

import torch
from torch import Tensor

from viewbench.core.errors import ViewbenchError
from viewbench.rendering.splats.autograd import Blend, Project, Shade
from viewbench.rendering.splats.binning import CHANNELS

RenderMode = Literal["RGB", "D", "ED", "RGB+D", "RGB+ED"]

# The rest of gsplat's arguments, with the one value of each that we reproduce.
FIXED = {
    "packed": False,
    "sparse_grad": False,
    "absgrad": False,
    "distributed": False,
    "rasterize_mode": "classic",
    "covars": None,
}


def _check_shape(name: str, tensor: Tensor, *shapes: tuple[int, ...]) -> None:
    """The kernels index without bounds checks."""
    if tensor.shape not in shapes:
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}, and should have {' or '.join(map(str, shapes))}")
    if tensor.dtype != torch.float32:
        raise TypeError(f"{name} is {tensor.dtype}, and should be torch.float32")


def rasterization(
    means: Tensor,
    quats: Tensor,
    scales: Tensor,
    opacities: Tensor,
    colors: Tensor,
    viewmats: Tensor,
    Ks: Tensor,
    width: int,
    height: int,
    near_plane: float = 0.01,
    far_plane: float = 1e10,
    radius_clip: float = 0.0,
    eps2d: float = 0.3,
    sh_degree: int | None = None,
    *,
    backgrounds: Tensor | None = None,
    render_mode: RenderMode = "RGB",
    camera_model: Literal["pinhole", "ortho"] = "pinhole",
    **others: object,
) -> tuple[Tensor, Tensor, dict[str, Any]]:
    """Render N Gaussians from C cameras: on CPU with our kernels, and on CUDA with gsplat.

    `means` and `scales` are N x 3, `quats` N x 4 (w first, any length), and `opacities` N. `colors` is N x D or
    C x N x D; with `sh_degree` it is N x K x D coefficients. `viewmats` is C x 4 x 4, world to OpenCV camera, `Ks`
    C x 3 x 3, and `backgrounds` C x D.

    Returns the pictures, C x height x width x D (depth, if asked for, comes last); their alphas, C x height x width
    x 1; and gsplat's unpacked `meta`: radii, means2d, depths, conics, opacities, width, height and n_cameras.
    """
    for name, value in others.items():
        if name not in FIXED or isinstance(value, Tensor) or value != FIXED[name]:
            raise NotImplementedError(
                f"rasterization does not support {name}" + (f" other than {FIXED[name]!r}" if name in FIXED else "")
            )
    if render_mode not in ("RGB", "D", "ED", "RGB+D", "RGB+ED") or camera_model not in ("pinhole", "ortho"):
        raise NotImplementedError(f"rasterization does not support {render_mode=} with {camera_model=}")
    if torch.is_grad_enabled() and (viewmats.requires_grad or Ks.requires_grad):
        raise NotImplementedError("rasterization has no gradients for viewmats or Ks")
    if width < 1 or height < 1:
        raise ValueError(f"the picture is {width} x {height}")
    count, cameras, channels = len(means), len(viewmats), colors.shape[-1]
    _check_shape("means", means, (count, 3))
    _check_shape("quats", quats, (count, 4))
    _check_shape("scales", scales, (count, 3))
    _check_shape("opacities", opacities, (count,))
    _check_shape("viewmats", viewmats, (cameras, 4, 4))
    _check_shape("Ks", Ks, (cameras, 3, 3))
    if backgrounds is not None:
        _check_shape("backgrounds", backgrounds, (cameras, channels))
    if sh_degree is None:
        _check_shape("colors", colors, (count, channels), (cameras, count, channels))
    elif not 0 <= sh_degree <= 3:
        raise NotImplementedError(f"rasterization supports sh_degree 0 to 3, not {sh_degree}")
    else:
        _check_shape("colors", colors, (count, max(colors.shape[1], (sh_degree + 1) ** 2), channels))

    if means.is_cuda:
        try:
            import gsplat
        except ImportError:
            raise ViewbenchError("splatting on CUDA needs gsplat: install viewbench with its 'cuda' extra") from None
        return gsplat.rasterization(  # type: ignore[no-any-return]
            means, quats, scales, opacities, colors, viewmats, Ks, width, height, near_plane, far_plane, radius_clip,
            eps2d, sh_degree, packed=False, backgrounds=backgrounds, render_mode=render_mode, camera_model=camera_model,
        )  # fmt: skip

    width, height = int(width), int(height)
    limits = float(near_plane), float(far_plane), float(eps2d), float(radius_clip)
    frame = width, height, camera_model == "ortho"
    radii, centres, depths, conics = Project.apply(means, quats, scales, opacities, viewmats, Ks, frame, limits)
    if sh_degree is not None:
        colors = Shade.apply(means, colors, (sh_degree + 1) ** 2, torch.linalg.inv(viewmats)[:, :3, 3], radii)
    features = colors.expand(cameras, count, channels)
    if render_mode != "RGB":
        features = torch.cat([features, depths[..., None]], -1) if "RGB" in render_mode else depths[..., None]
    opacities = opacities.expand(cameras, count)
    sweeps = [
        Blend.apply(centres, conics, opacities, chunk, depths, radii, width, height)
        for chunk in (features.split(CHANNELS, -1) if features.shape[-1] > CHANNELS else [features])
    ]
    images = torch.cat([image for image, _ in sweeps], -1) if len(sweeps) > 1 else sweeps[0][0]
    alphas = sweeps[0][1][..., None]
    if backgrounds is not None and "RGB" in render_mode:
        behind = torch.nn.functional.pad(backgrounds, (0, images.shape[-1] - channels))
        images = torch.addcmul(images, 1 - alphas, behind[:, None, None])
    if "ED" in render_mode:
        images = torch.cat([images[..., :-1], images[..., -1:] / alphas.clamp(min=1e-10)], -1)
    meta = {"radii": radii, "means2d": centres, "depths": depths, "conics": conics, "opacities": opacities}
    return images, alphas, {**meta, "width": width, "height": height, "n_cameras": cameras}
