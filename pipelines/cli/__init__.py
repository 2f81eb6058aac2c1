"""The command line. Each command imports what it needs when it runs, so that the others start at once."""

from importlib.metadata import version
from typing import Annotated

from typer import Exit, Option, Typer

from viewbench.pipelines.cli import methods, objects, scoring, workspaces

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for group in (workspaces, objects, methods):
    app.add_typer(group.app)
app.add_typer(scoring.app, name="score")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"viewbench {version('viewbench')}")
        raise Exit


@app.callback()
def main(_version: Annotated[bool, Option("--version", callback=_print_version, is_eager=True)] = False) -> None:
    """A reproducible training and evaluation benchmark suite for 3D vision."""
