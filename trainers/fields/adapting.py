"""Fit codes or weights to observations. Items go through together, and none affects another."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap

from viewbench.models.fields.field import Field

Weights = dict[str, Tensor]


def errors(predicted: Tensor, values: Tensor) -> Tensor:
    """Each item's mean squared error."""
    return (predicted - values).square().mean((-2, -1))


def _minimise(variables: list[Tensor], losses: Callable[[], Tensor], steps: int, rate: float) -> None:
    """Adam treats each number by itself, so on the sum of the items' losses it is a separate Adam for each."""
    optimiser = torch.optim.Adam([each.requires_grad_() for each in variables], rate, (0.8, 0.99), fused=True)
    with torch.enable_grad():
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = rate * min(1, 2 * (1 - step / steps))
            for variable, gradient in zip(variables, torch.autograd.grad(losses().sum(), variables), strict=True):
                variable.grad = gradient.contiguous()
            optimiser.step()


def fit_codes(
    field: Field, start: Tensor, points: Tensor, values: Tensor, steps: int, rate: float, penalty: float
) -> Tensor:
    """With the weights frozen, and a penalty on the mean squared distance from `start`."""
    codes, placed = start.detach().clone(), field.place(points)
    _minimise(
        [codes], lambda: errors(field.decode(placed, codes), values) + penalty * errors(codes, start), steps, rate
    )
    return codes.detach()


def each_with_own(field: Field, weights: Weights, points: Tensor) -> Tensor:
    """`weights` have an axis for the items."""
    predicted: Tensor = vmap(lambda own, places: functional_call(field, own, (places,)))(weights, points)
    return predicted


def fit_weights(field: Field, points: Tensor, values: Tensor, steps: int, rate: float) -> Weights:
    """A copy of the field's weights for each item, by Adam."""
    weights = {name: each.detach().expand(len(points), *each.shape).clone() for name, each in field.named_parameters()}
    _minimise([*weights.values()], lambda: errors(each_with_own(field, weights, points), values), steps, rate)
    return {name: each.detach() for name, each in weights.items()}


def descend(field: Field, start: Weights, rates: Tensor, points: Tensor, values: Tensor) -> Weights:
    """MAML's inner loop: plain gradient steps, at step x tensor rates. Gradients flow through it."""

    def loss(weights: Weights, places: Tensor, wanted: Tensor) -> Tensor:
        return errors(functional_call(field, weights, (places,)), wanted)

    def one(places: Tensor, wanted: Tensor) -> Weights:
        weights = start
        for row in rates:
            slopes = grad(loss)(weights, places, wanted)
            weights = {
                name: each - rate * slopes[name] for (name, each), rate in zip(weights.items(), row, strict=True)
            }
        return weights

    adapted: Weights = vmap(one)(points, values)
    return adapted
