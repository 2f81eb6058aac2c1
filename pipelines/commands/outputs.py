"""Keep a command from replacing what the user has."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import refuse_to_overwrite


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path | None], overwrite: bool) -> None:
    for source in filter(None, inputs):
        for output in outputs:
            if source.resolve().is_relative_to(output.resolve()):
                raise ViewbenchError(
                    f"{source}: is an input, and the output {output} would replace it; choose another --out"
                )
    for output in outputs:
        refuse_to_overwrite(output, overwrite)
