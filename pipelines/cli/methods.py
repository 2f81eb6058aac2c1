"""The commands that run one method on one input."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from viewbench.pipelines.cli.options import (
    Accelerator,
    Overwrite,
    Seed,
    Threads,
)

app = Typer()


@app.command()
def splat(
    scene: Annotated[Path, Argument(help="A COLMAP, LLFF or transforms.json capture, or a plain folder of photos.")],
    out: Annotated[Path, Option(help="Gets splats.ply, the posterior, metrics.json, the test views and a video.")],
    method: Annotated[
        Literal["3dgs", "sgs+", "sgs", "sgs-no-ause", "sgs-no-kl", "ensemble", "residual", "residual-counted"],
        Option(help="All but 3dgs also predict their uncertainty."),
    ] = "sgs+",
    steps: Annotated[int, Option(min=1, help="Scales the whole schedule.")] = 2000,
    max_splats: Annotated[int, Option(min=4, help="Splats stop multiplying at this count.")] = 80_000,
    downscale: Annotated[float, Option(min=1, help="Shrink the photos by this factor.")] = 1,
    holdout: Annotated[int, Option(min=0, help="Test on every Nth photo. With 0, train on all and score none.")] = 8,
    splats: Annotated[Path | None, Option(help="A PLY from any tool, to take in place of training 3DGS.")] = None,
    seed: Seed = 0,
    threads: Threads = 2,
    accelerator: Accelerator = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Train Gaussian splats on a capture, and score the views that were held out."""
    from viewbench.pipelines.commands.splat import train_and_score
    from viewbench.trainers.splats.settings import Densification, SplatSettings

    settings = SplatSettings(steps=steps, densify=Densification(max_splats=max_splats))
    train_and_score(scene, out, method, settings, downscale, holdout, splats, seed, threads, accelerator, overwrite)


@app.command()
def fly(
    source: Annotated[Path, Argument(help="A folder that `splat` or the pipeline wrote, or a PLY from any tool.")],
    out: Annotated[Path, Option(help="The .mp4 file to write.")],
    frames: Annotated[int, Option(min=1, help="At 24 a second.")] = 96,
    up: Annotated[Literal["x", "y", "z", "-x", "-y", "-z"], Option(help="The axis of a PLY that points up.")] = "-y",
    overwrite: Overwrite = False,
) -> None:
    """Film splats: among the training cameras of a result, or in a circle round a PLY."""
    from viewbench.pipelines.commands.fly import make_video

    make_video(source, out, frames, up, overwrite)


@app.command()
def fit(
    file: Annotated[Path, Argument(help="An image, or a mesh: GLB, glTF, OBJ, PLY or STL.")],
    out: Annotated[Path | None, Option(help="Gets the field and what it shows; by default NAME-field.")] = None,
    backbone: Literal["relu", "positional", "fourier", "siren", "dense", "hash", "triplane"] = "hash",
    parameters: Annotated[int, Option(min=1000, max=10**8, help="The field has at most so many.")] = 50_000,
    steps: Annotated[int, Option(min=1)] = 1000,
    seed: Seed = 0,
    threads: Threads = 2,
    accelerator: Accelerator = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Fit a neural field to one image, or to one mesh's signed distances."""
    from viewbench.pipelines.commands.fit import fit
    from viewbench.trainers.harness import Run

    fit(file, out, backbone, parameters, steps, Run(str(file), seed, threads, accelerator), overwrite)


@app.command()
def transparent(
    scene: Annotated[Path, Argument(help="A COLMAP or transforms.json capture, from all round the object.")],
    out: Annotated[Path, Option(help="Gets scene.glb, each mesh, the glass, test views and new pictures.")],
    interface: Annotated[
        Literal["solid", "thin", "thick"], Option(help="A solid body, or a container with a thin or a thick wall.")
    ] = "solid",
    inner_glass: Annotated[bool, Option("--inner-glass", help="What it holds is transparent too.")] = False,
    steps: Annotated[int | None, Option(min=1, help="Of stage 1; stage 2 is scaled with it.")] = None,
    width: Annotated[int, Option(min=16, max=1600, help="Wider photos are shrunk to this.")] = 256,
    centre: Annotated[tuple[float, float, float] | None, Option(help="Of a sphere that holds the object.")] = None,
    radius: Annotated[float | None, Option(help="Of that sphere. By default both come from the cameras.")] = None,
    holdout: Annotated[int, Option(min=0, help="Test on every Nth photo. With 0, train on all and score none.")] = 8,
    relight: Annotated[bool, Option(help="Render the result in new surroundings, with Blender.")] = True,
    seed: Seed = 0,
    threads: Threads = 2,
    accelerator: Accelerator = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Reconstruct a transparent object, and what lies inside it, with NU-NeRF."""
    from viewbench.pipelines.commands.transparent import reconstruct
    from viewbench.pipelines.transparent.settings import Source
    from viewbench.trainers.harness import Run

    options = {"folder": str(scene), "interface": interface, "width": width, "centre": centre, "radius": radius}
    run = Run("nu-nerf", seed, threads, accelerator)
    reconstruct(Source.parse(options, ""), out, inner_glass, steps, holdout, relight, run, overwrite)


@app.command("try-on")
def try_on(
    person: Annotated[Path, Argument(help="A photo. In a VITON-HD or DressCode folder, its other files are found.")],
    garment: Annotated[Path, Argument(help="A flat product shot, or a photo of somebody who wears it.")],
    model: Annotated[Path, Option(help="A workspace's outputs/tryon/models/<method>/<seed>.")],
    out: Annotated[Path, Option(help="The picture to write.")],
    parse: Annotated[Path | None, Option(help="The person's parse map.")] = None,
    pose: Annotated[Path | None, Option(help="The person's OpenPose JSON.")] = None,
    garment_parse: Annotated[Path | None, Option(help="For a garment that is worn.")] = None,
    garment_pose: Annotated[Path | None, Option(help="Likewise.")] = None,
    garment_mask: Annotated[Path | None, Option(help="For a product shot whose background is not plain.")] = None,
    labels: Annotated[Literal["viton-hd", "atr"], Option(help="Of the parse maps that are named.")] = "viton-hd",
    seed: Seed = 0,
    threads: Threads = 2,
    accelerator: Accelerator = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Dress a person in a garment, with TryOnDiffusion."""
    from viewbench.pipelines.commands.try_on import Given, try_on

    given = Given(person, parse, pose), Given(garment, garment_parse, garment_pose, garment_mask)
    try_on(*given, labels, model, out, seed, threads, accelerator, overwrite)
