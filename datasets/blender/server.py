"""Blender's side of `client`. It answers its parent alone, over pipes, and ends with it."""

import os
import pickle
import select
import sys
import threading
import traceback

from viewbench.core.errors import ViewbenchError
from viewbench.datasets.blender import adapter


def _end_with_parent() -> None:
    """Also in the middle of a render that hangs."""
    (watch := select.poll()).register(sys.stdin, select.POLLHUP)
    watch.poll()
    os._exit(0)


def _answer(folder: str, name: str, arguments: tuple[object, ...]) -> object:
    os.chdir(folder)
    adapter.start()
    from viewbench.datasets.blender import worker

    return {"start": adapter.start, "use_gpu": adapter.use_gpu, "shoot": worker.shoot}[name](*arguments)  # type: ignore[operator]


def serve() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with os.fdopen(0, "rb") as requests, os.fdopen(int(sys.argv[1]), "wb") as replies:
        while requests.peek(1):
            try:
                reply = _answer(*pickle.load(requests))
            except (ViewbenchError, OSError) as error:
                reply = error
            except Exception as error:  # whose class the parent may not have
                reply = RuntimeError(f"Blender's {type(error).__name__}: {error}")
                reply.add_note(traceback.format_exc())
            pickle.dump(reply, replies)
            replies.flush()
