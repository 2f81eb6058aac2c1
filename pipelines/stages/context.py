"""What a stage is given: its settings, a place for unfinished work, and a log."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import digest, tree_digest
from viewbench.core.machine import core_count
from viewbench.core.settings import Settings, read_yaml
from viewbench.pipelines import layout
from viewbench.pipelines.sections import Machine


class Stage:
    work: Path  # set by `start`

    def __init__(self, name: str, code: str) -> None:
        self.name, self.code = name, code
        self.params: dict[str, Any] = {}  # all that it has read, by dotted path
        self.data = ""  # the hash of its inputs
        self.parts: dict[str, float] = {}  # the seconds of each method, where it runs several
        self.log: Callable[[int, Mapping[str, float]], None] = lambda step, losses: None
        self.on_start: Callable[[Path], None] = lambda work: None

    @cached_property
    def _file(self) -> dict[str, Any]:
        return read_yaml(layout.PARAMS)

    def value(self, path: str) -> Any:
        found: Any = self._file
        for key in path.split("."):
            if not isinstance(found, dict) or key not in found:
                raise ViewbenchError(f"{layout.PARAMS}: has no {path}")
            found = found[key]
        self.params[path] = found
        return found

    def settings[S: Settings](self, path: str, kind: type[S]) -> S:
        settings = kind.parse(self.value(path), str(layout.PARAMS), path)
        self.params[path] = settings.model_dump(mode="json")  # with the defaults that are in force
        return settings

    @cached_property
    def machine(self) -> Machine:
        """Settings that change no result."""
        return Machine.read(layout.PARAMS)

    @property
    def workers(self) -> int:
        return self.machine.workers or core_count()

    @property
    def key(self) -> str:
        return digest(self.name, self.code, self.params, self.data)

    def start(self, *inputs: Path, by_item: bool = False) -> Path:
        """Call this after reading the settings. Returns a folder that survives a kill, and goes on success.

        The folder is for these settings and inputs alone; with `by_item`, the stage keys each item's work itself.
        """
        self.data = digest([tree_digest(path) for path in inputs])
        key = digest(self.name, self.code) if by_item else self.key
        self.work = workspace_root() / "work" / f"{self.name}-{key[:16]}"
        self.on_start(self.work)
        return self.work


def workspace_root() -> Path:
    """The user's workspace, also from the temporary copy in which a DVC experiment runs."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()
