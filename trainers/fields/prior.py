"""A field with whatever finds its code or its weights, and its file."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from viewbench.models.fields.encoder import SetEncoder
from viewbench.models.fields.field import Field
from viewbench.models.fields.hashgrid import HashGrid
from viewbench.models.weight_files import read_network, write_network
from viewbench.trainers.fields import adapting
from viewbench.trainers.fields.settings import Method

POINTS_AT_ONCE = 2**13  # over all items, which then stay in the cache


class Prior(nn.Module):
    """Points are item x point x `dimensions`, and values item x point x `channels`; both lie in [-1, 1]."""

    def __init__(self, method: Method, dimensions: int, channels: int, vectorised: bool = True) -> None:
        """Without `vectorised`, a field with no code serves one item, as `field`, and its hash grid is faster."""
        super().__init__()
        self.method, self.field = method, Field(method, dimensions, channels)
        self.encoder = SetEncoder(method, dimensions, channels) if method.finder in ("encoder", "hybrid") else None
        if method.finder == "maml":
            shape = method.inner_steps, len([*self.field.parameters()])
            self.log_rates = nn.Parameter(torch.full(shape, math.log(method.inner_rate)))
        for grid in (each for each in self.modules() if isinstance(each, HashGrid)):
            grid.compiled = method.has_code or not vectorised  # torch.func cannot see into the kernels

    def descend(self, points: Tensor, values: Tensor) -> adapting.Weights:
        return adapting.descend(self.field, dict(self.field.named_parameters()), self.log_rates.exp(), points, values)

    @torch.no_grad()
    def find(self, points: Tensor, values: Tensor) -> Tensor | adapting.Weights:
        """The items' codes; or for a method without one, their weights."""
        size = max(1, POINTS_AT_ONCE // points.shape[1]) if points.is_cpu else len(points)
        found: list[Any] = [self._find(*part) for part in zip(points.split(size), values.split(size), strict=True)]
        return (
            torch.cat(found) if self.method.has_code else {k: torch.cat([each[k] for each in found]) for k in found[0]}
        )

    def _find(self, points: Tensor, values: Tensor) -> Tensor | adapting.Weights:
        method, field = self.method, self.field
        if method.finder == "maml":
            return self.descend(points, values)
        if not method.has_code:
            return adapting.fit_weights(field, points, values, method.test_steps, method.test_rate)
        shape = len(points), *method.code_shape(field.dimensions)
        codes: Tensor = points.new_zeros(shape) if self.encoder is None else self.encoder(points, values)
        if method.finder == "encoder":
            return codes
        return adapting.fit_codes(
            field, codes, points, values, method.test_steps, method.test_rate, method.test_penalty
        )

    @torch.no_grad()
    def evaluate(self, found: Tensor | adapting.Weights, queries: Tensor) -> Tensor:
        """What `find` found, at point x dimension `queries`: item x point x channel."""
        count = len(found if isinstance(found, Tensor) else next(iter(found.values())))

        def at(part: Tensor) -> Tensor:
            if isinstance(found, Tensor):
                return self.field.decode(self.field.place(part[None]), found)
            return adapting.each_with_own(self.field, found, part.expand(count, -1, -1))

        return in_parts(at, queries, max(256, POINTS_AT_ONCE // count))

    def complete(self, points: Tensor, values: Tensor, queries: Tensor) -> Tensor:
        return self.evaluate(self.find(points, values), queries)

    def save(self, path: Path | str) -> None:
        sizes = {"dimensions": self.field.dimensions, "channels": self.field.channels}
        write_network(Path(path), self, "field", {"method": self.method.model_dump(mode="json"), **sizes})

    @classmethod
    def load(cls, path: Path | str) -> Self:
        return read_network(
            Path(path), "field", lambda r: cls(Method.parse(r["method"], str(path)), r["dimensions"], r["channels"])
        )[0]


def in_parts(function: Callable[[Tensor], Tensor], queries: Tensor, size: int = POINTS_AT_ONCE) -> Tensor:
    return torch.cat([function(part) for part in queries.split(size)], -2)
