"""The exceptions that the command line shows as a message, with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class ViewbenchError(Exception):
    """Bad input, or a failure that the user can act on. The text names the file or setting, and the cause."""


class MachineError(ViewbenchError):
    """The machine's fault and not an item's, so that no other item would fare better."""


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Name the file when a parser fails on it. Parsers raise all kinds of exception on damaged input."""
    if not path.exists():
        raise ViewbenchError(f"{path}: no such file")
    try:
        yield
    except ViewbenchError:
        raise
    except Exception as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).strip() or type(error).__name__
        raise ViewbenchError(f"{path}: cannot be read as {what}: {cause}") from error


def suggest(word: str, known: Iterable[str]) -> str:
    """The nearest known word as a question, or else all of them."""
    choices = list(known)
    close = get_close_matches(word, choices, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from: {', '.join(choices)}"


def some(names: Iterable[object], most: int = 5, between: str = ", ") -> str:
    """A list that stays short enough for a message."""
    words = [str(name) for name in names]
    return between.join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
