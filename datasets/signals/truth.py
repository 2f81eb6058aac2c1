"""What a completion is scored against."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from viewbench.core.errors import reading
from viewbench.core.files import atomic, check_record, make_record
from viewbench.core.images import Array


@dataclass(frozen=True, eq=False)
class Truth:
    label: str
    ids: list[str]
    grid: Array  # item x size x ... x channel, bytes
    seen: Array  # item x point x dimension: what was observed, and is not scored
    surface: Array | None  # item x point x 3, of shapes

    def write(self, path: Path) -> None:
        arrays = {name: np.ascontiguousarray(each) for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        with atomic(path) as scratch:
            record = make_record("signal-truth", {"label": self.label, "ids": self.ids})
            save_file(arrays, scratch, {"viewbench": json.dumps(record)})

    @classmethod
    def read(cls, path: Path) -> Self:
        with reading(path, "true signals"), safe_open(path, "np") as file:
            record = check_record(json.loads(file.metadata()["viewbench"]), path, "signal-truth")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls(record["label"], record["ids"], arrays["grid"], arrays["seen"], arrays.get("surface"))
