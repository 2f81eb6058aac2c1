"""The `viewbench` console script."""

import atexit
import gc
import os
import sys
from pathlib import Path

ENVIRONMENT = {
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "true",
}


def _use_the_workspaces_code() -> None:
    """A queued or temporary DVC experiment has its own copy of the code, which is the one that it records."""
    source = Path("src").resolve()
    if (source / "viewbench/pipelines/launch.py").is_file():
        sys.path.insert(0, str(source))
        for name in [name for name in sys.modules if name.partition(".")[0] == "viewbench"]:
            del sys.modules[name]


def _leave(succeeded: list[bool]) -> None:
    """The last exit handler. To take torch apart object by object would add seconds to every stage."""
    if succeeded:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def main() -> None:
    atexit.register(_leave, succeeded := list[bool]())
    gc.set_threshold(20_000)  # the imports make millions of objects, and no garbage
    os.environ.update(ENVIRONMENT)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if sys.argv[1:2] == ["stage"]:
        _use_the_workspaces_code()
    from viewbench.core.errors import ViewbenchError
    from viewbench.pipelines.cli import app

    try:
        app()
    except SystemExit as end:
        succeeded += [True] * (not end.code)
        raise
    except ViewbenchError as error:
        sys.exit(f"error: {error}")
    except OSError as error:  # a full disk, a missing permission, a file where a folder should be
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
