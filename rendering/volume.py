"""Volume rendering of a signed distance field, as in NeuS. The last axis runs along a ray."""

import torch
from torch import Tensor


def sphere_span(origins: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
    """Where rays with unit directions enter and leave the unit sphere. For a miss the two are equal."""
    middle = -(origins * directions).sum(-1)
    half = (1 - origins.square().sum(-1) + middle.square()).clamp(min=0).sqrt()
    return middle - half, middle + half


def interval_weights(distances: Tensor, sharpness: Tensor | float) -> Tensor:
    """The share of a ray's light that stops in each interval between S samples: ... x (S - 1)."""
    outside = torch.nn.functional.logsigmoid(distances * sharpness)
    log_passing = (outside[..., 1:] - outside[..., :-1]).clamp(max=0)
    after = log_passing.cumsum(-1)
    return (after - log_passing).exp() - after.exp()


def resample(depths: Tensor, weights: Tensor, quantiles: Tensor) -> Tensor:
    """The depths at given quantiles of the density that `weights` puts on the intervals between `depths`."""
    cumulative = torch.nn.functional.pad(weights.cumsum(-1), (1, 0))
    cumulative = cumulative / cumulative[..., -1:]
    upper = torch.searchsorted(cumulative, quantiles.contiguous(), right=True).clamp(1, depths.shape[-1] - 1)
    low, high = cumulative.gather(-1, upper - 1), cumulative.gather(-1, upper)
    return torch.lerp(
        depths.gather(-1, upper - 1), depths.gather(-1, upper), (quantiles - low) / (high - low).clamp(min=1e-12)
    )


def stratified(rays: Tensor, count: int, generator: torch.Generator | None) -> Tensor:
    """For each ray, `count` rising numbers in (0, 1). Without a generator they lie in the middles of their strata."""
    shape = len(rays), 1
    offsets = torch.full(shape, 0.5) if generator is None else torch.rand(shape, generator=generator)
    return ((torch.arange(count) + offsets) / count).to(rays.device)


def surface_depths(start: Tensor, coarse: Tensor, distances: Tensor, sharpness: float, quantiles: Tensor) -> Tensor:
    """Two depths more than `quantiles`, dense where a ray meets the surface or passes nearest to it."""
    depths = resample(coarse, interval_weights(distances, sharpness) + 1e-4, quantiles)
    # The ray's start and its deepest point make the weights add up to its whole opacity.
    deepest = coarse.gather(1, distances.argmin(1, keepdim=True))
    return torch.cat([start[:, None], depths, deepest], 1).sort(1).values


def sample_shares(weights: Tensor) -> Tensor:
    """From the weights of the intervals to each sample's share in what stops: ray x sample x 1."""
    both = torch.nn.functional.pad(weights, (0, 1)) + torch.nn.functional.pad(weights, (1, 0))
    return both[..., None] / (2 * weights.sum(1)[:, None, None] + 1e-4)
