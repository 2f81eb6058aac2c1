"""Muon for the weight matrices, and AdamW for the rest.

torch's own Muon takes no convolution kernels, and works in bfloat16, which most CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

MOMENTUM = 0.95
LEAST_SIDE = 32
QUINTIC = 3.4445, -4.775, 2.0315


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix near 1, by five Newton-Schulz steps on its smaller Gram matrix."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = QUINTIC
    result: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = result @ result.mT
        result = torch.baddbmm(result, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), result, beta=a)
    return result


class Muon(torch.optim.Optimizer):
    """A matrix's step is scaled to the size of an AdamW step, so one learning rate serves both."""

    def __init__(self, groups: list[dict[str, Any]], betas: tuple[float, float], weight_decay: float) -> None:
        super().__init__(groups, {"betas": betas, "weight_decay": weight_decay})

    def _step_matrices(self, weights: list[Tensor], rate: float, decay: float) -> None:
        updates = []
        for weight in weights:
            assert weight.grad is not None
            if not (state := self.state[weight]):
                state["momentum"] = torch.zeros_like(weight)
            updates.append(weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1))
        size = 0.2 * max(updates[0].shape) ** 0.5
        for weight, update in zip(weights, orthogonalise(torch.stack(updates)), strict=True):
            weight.mul_(1 - rate * decay).sub_(update.reshape(weight.shape), alpha=rate * size)

    def _step_others(self, weights: list[Any], group: dict[str, Any]) -> None:
        for weight in weights:
            if not (state := self.state[weight]):
                state.update(first=torch.zeros_like(weight), second=torch.zeros_like(weight), step=torch.zeros(()))
        first, second, steps = (
            [self.state[weight][name] for weight in weights] for name in ("first", "second", "step")
        )
        adamw(
            weights, [weight.grad for weight in weights], first, second, [], steps, foreach=True, amsgrad=False,
            beta1=group["betas"][0], beta2=group["betas"][1], lr=group["lr"], weight_decay=group["weight_decay"],
            eps=1e-8, maximize=False,
        )  # fmt: skip

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            by_shape: dict[tuple[int, int], list[Tensor]] = defaultdict(list)
            others: list[Tensor] = []
            for weight in (each for each in group["params"] if each.grad is not None):
                shape = len(weight), weight[0].numel()
                (by_shape[shape] if min(shape) >= LEAST_SIDE else others).append(weight)
            for weights in by_shape.values():
                self._step_matrices(weights, group["lr"], group["weight_decay"])
            self._step_others(others, group)
        return loss
