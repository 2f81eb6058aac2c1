"""The commands for workspaces and their results."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from viewbench.pipelines.cli.options import (
    Workspace,
)

app = Typer()


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    preset: Annotated[
        Literal["smoke", "quick", "paper", "paper-two-stage"], Option(help="The sizes and schedules.")
    ] = "quick",
    objects: Annotated[Path | None, Option(help="A folder of meshes, in place of generated objects.")] = None,
    uids: Annotated[Path | None, Option(help="A list of Objaverse uids, in place of generated objects.")] = None,
    renders: Annotated[Path | None, Option(help="A render set, ours or Wonder3D's, to train on where it lies.")] = None,
    test_objects: Annotated[Path | None, Option(help="A folder of meshes, such as GSO, to be the test set.")] = None,
    images: Annotated[Path | None, Option(help="A folder of pictures, for the neural fields benchmark.")] = None,
    tryon: Annotated[Path | None, Option(help="VITON-HD or DressCode, in place of generated figures.")] = None,
    fabrics: Annotated[Path | None, Option(help="A folder of pictures, to dress the generated figures in.")] = None,
    scene: Annotated[
        list[Path] | None, Option(help="A capture, or a folder of captures, in place of the generated one. Repeatable.")
    ] = None,
) -> None:
    """Make a workspace, with git and DVC set up, in which `dvc repro` runs."""
    from viewbench.pipelines.commands.init import Sources, make_workspace

    make_workspace(folder, preset, Sources(objects, uids, renders, test_objects, images, tryon, fabrics), scene or [])
    print(f"Made {folder}, with the {preset} preset. Its settings are in params.yaml; run `dvc repro` there.")


@app.command()
def check(workspace: Workspace = Path()) -> None:
    """Check params.yaml, and name the first mistake in it."""
    from viewbench.pipelines.params import read_params

    read_params(workspace / "params.yaml")
    print("params.yaml is valid")


@app.command()
def download(
    cache: Annotated[Path | None, Option(help="A folder that can be moved; by default machine.cache.")] = None,
    workspace: Workspace = Path(),
) -> None:
    """Download every object and weight that a workspace needs, for machines without internet."""
    from viewbench.pipelines.commands.download import download

    download(workspace, cache)


@app.command()
def submit(
    targets: Annotated[list[str] | None, Argument(help="Stages, as for `dvc repro`; by default all.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the jobs, and submit none.")] = False,
    workspace: Workspace = Path(),
) -> None:
    """Run the stages that are out of date as parallel SLURM jobs, which requeue at the wall time."""
    from viewbench.pipelines.commands.submit import submit

    submit(workspace, targets or [], dry_run)


@app.command()
def report(
    workspaces: Annotated[list[Path] | None, Argument(help="Workspaces to merge; by default this one.")] = None,
    experiment: Annotated[list[str] | None, Option(help="A `dvc exp` name or git revision to add. Repeatable.")] = None,
    baseline: Annotated[list[str] | None, Option(help="The method to test the others against. Repeatable.")] = None,
    out: Annotated[Path, Option(help="Where to write.")] = Path("reports"),
) -> None:
    """Write results.csv, LaTeX, Markdown and CSV tables, figures, and one HTML page."""
    from viewbench.pipelines.commands.report import make_report

    make_report(workspaces or [], experiment or [], baseline or [], out)


@app.command()
def export(
    benchmark: Literal["image_to_3d", "splatting"],
    out: Annotated[Path, Option(help="A new folder.")],
    workspace: Workspace = Path(),
) -> None:
    """Write a benchmark's exact inputs and its truth, for other code to train on."""
    from viewbench.pipelines.exports import export_benchmark

    export_benchmark(workspace, benchmark, out)
    print(f"Wrote {out}")


@app.command()
def ui(workspace: Workspace = Path(), port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Bring MLflow up to date with the result files, and serve its UI on 127.0.0.1."""
    from viewbench.pipelines.commands.ui import serve

    serve(workspace, port)


@app.command(hidden=True)
def stage(
    kind: str,
    names: Annotated[list[str] | None, Argument()] = None,
    keep: Annotated[list[Path] | None, Option()] = None,
) -> None:
    """Run one stage of dvc.yaml."""
    from viewbench.pipelines.runner import run_stage

    run_stage(kind, names or [], keep or [])
