"""A network's weights as safetensors, with a versioned record of how to build it."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn

from viewbench.core.errors import reading
from viewbench.core.files import atomic, check_record, make_record


def write_network(path: Path, network: nn.Module, kind: str, fields: Mapping[str, object]) -> None:
    with atomic(path) as scratch:
        tensors = {name: each.cpu().contiguous() for name, each in network.state_dict().items()}
        save_file(tensors, scratch, {"viewbench": json.dumps(make_record(kind, fields))})


def read_network[N: nn.Module](path: Path, kind: str, build: Callable[[dict[str, Any]], N]) -> tuple[N, dict[str, Any]]:
    with reading(path, f"a {kind}"), safe_open(path, "pt") as file:
        network = build(record := check_record(json.loads((file.metadata() or {})["viewbench"]), path, kind))
        network.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    return network, record
