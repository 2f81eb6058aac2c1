"""FSDP: each device holds a share of the weights, their gradients and the optimiser's state."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor


def sharded_copy(network: nn.Module, units: Sequence[type[nn.Module]], mesh: Any) -> nn.Module:
    """Each module of one of the classes in `units` gathers its weights only while it runs."""
    network = copy.deepcopy(network).to(memory_format=torch.contiguous_format)  # FSDP takes no other
    for module in reversed([each for each in network.modules() if isinstance(each, tuple(units))]):
        fully_shard(module, mesh=mesh)
    fully_shard(network, mesh=mesh)
    return network


def gathered(tensor: Tensor) -> Tensor:
    """On the CPU. Every rank must call this."""
    return (tensor.full_tensor() if isinstance(tensor, DTensor) else tensor).cpu()


def placed_like(whole: Tensor, model: Tensor) -> Tensor:
    whole = whole.to(model.device)
    return distribute_tensor(whole, model.device_mesh, model.placements) if isinstance(model, DTensor) else whole
