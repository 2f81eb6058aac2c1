"""The commands that render objects, and make them from pictures."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from viewbench.pipelines.cli.options import (
    Accelerator,
    Base,
    Camera,
    DdimSteps,
    Enhancer,
    Guidance,
    MeshSteps,
    Method,
    Overwrite,
    Processes,
    Protocol,
    Seed,
    Threads,
    Up,
)

app = Typer()


def _given(**options: float | None) -> dict[str, float]:
    return {name: value for name, value in options.items() if value is not None}


@app.command()
def render(
    objects: Annotated[Path, Argument(help="A mesh file, or a folder of them: GLB, glTF, OBJ, FBX, PLY or STL.")],
    out: Annotated[Path, Option(help="Gets a six-view folder for each object.")],
    resolution: Annotated[int, Option(help="Pixels a side.")] = 256,
    samples: Annotated[int, Option(help="Paths traced for each pixel.")] = 16,
    camera: Camera = "orthographic",
    up: Up = "y",
    random_rotation: Annotated[bool, Option("--random-rotation", help="Turn the rig at random.")] = False,
    seed: Seed = 0,
    gpu: Annotated[bool, Option("--gpu", help="Run Cycles on the GPUs.")] = False,
    max_megabytes: Annotated[float, Option(help="A larger file is rejected.")] = 500,
    max_seconds: Annotated[float, Option(help="An object that takes longer is rejected.")] = 600,
    max_rejects: Annotated[float, Option(help="The command fails if a larger share is rejected.")] = 0.05,
    workers: Processes = None,
    overwrite: Overwrite = False,
) -> None:
    """Render six views of colour, normals, mask and depth. Run it again to finish an interrupted job."""
    from viewbench.datasets.blender.objects import RenderSettings
    from viewbench.pipelines.commands.render import render_all

    values = {"resolution": resolution, "samples": samples, "random_rotation": random_rotation, "seed": seed}
    limits = {"megabytes": max_megabytes, "seconds": max_seconds, "share": max_rejects}
    more = {"cameras": [camera], "device": "gpu" if gpu else "cpu", "rejects": limits}
    render_all(objects, out, RenderSettings.parse(values | more, ""), up, workers, overwrite)


@app.command()
def evaluate(
    checkpoint: Annotated[str, Argument(help="A folder or Hugging Face id: ours, Wonder3D or Wonder3D++.")],
    meshes: Annotated[Path, Argument(help="The test meshes, such as those of GSO.")],
    out: Annotated[Path, Option(help="A new folder, for the truth, the predictions and reports/.")],
    rotations: Annotated[Path | None, Option(help="A CSV file of id,yaw[,pitch,roll] for each mesh.")] = None,
    up: Up = "y",
    camera: Camera = "orthographic",
    crop: Annotated[
        int | None,
        Option(min=0, max=256, help="The input's longer side, of 256; 0 is no crop. By default, the model's own."),
    ] = None,
    steps: DdimSteps = None,
    guidance: Guidance = None,
    method: Method = "cascade",
    mesh_steps: MeshSteps = None,
    enhancer: Enhancer = None,
    base: Base = None,
    label: Annotated[str, Option(help="The method's name in the tables.")] = "checkpoint",
    protocol: Protocol = "viewbench",
    seed: Seed = 0,
    accelerator: Accelerator = "cpu",
    workers: Processes = None,
) -> None:
    """Score a multi-view checkpoint on test meshes, with no training. Run it again to finish an interrupted job."""
    from viewbench.pipelines.commands.evaluate import Evaluation, evaluate

    sampling, meshing = (
        _given(steps=steps, guidance=guidance),
        (method, mesh_steps, str(enhancer) if enhancer else None),
    )
    plan = Evaluation(checkpoint, base, label, up, camera, crop, sampling, *meshing, seed, accelerator)
    evaluate(plan, meshes, rotations, protocol, out, workers)


@app.command()
def mesh(
    views: Annotated[Path, Argument(help="A six-view folder.")],
    out: Annotated[Path, Option(help="The .glb file to write.")],
    method: Method = "cascade",
    enhancer: Enhancer = None,
    start: Annotated[Literal["hull", "poisson", "sphere"], Option(help="The cascade's first mesh.")] = "hull",
    texture_size: Annotated[int, Option(min=64, max=4096, help="Pixels a side, for the cascade.")] = 1024,
    steps: MeshSteps = None,
    camera: Annotated[
        Literal["orthographic", "perspective"] | None,
        Option(help="The views' type, if they have no cameras.json. By default, the one that their outlines fit."),
    ] = None,
    seed: Seed = 0,
    threads: Threads = 2,
    accelerator: Accelerator = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Turn six colour and normal views into a textured mesh."""
    from viewbench.pipelines.commands.mesh import make_mesh
    from viewbench.trainers.fusion.cascade.settings import CascadeSettings
    from viewbench.trainers.fusion.mesher import Mesher

    cascade = CascadeSettings(start=start, texture_size=texture_size)
    mesher = Mesher(method, cascade, enhancer=enhancer, seed=seed, threads=threads, accelerator=accelerator)
    make_mesh(views, out, mesher.with_steps(steps), camera, overwrite)


@app.command("image-to-3d")
def image_to_3d(
    image: Annotated[Path, Argument(help="One object: a cut-out with transparency, or a photo.")],
    model: Annotated[str, Option(help="A workspace's outputs/models/<seed>; or any checkpoint's folder or Hub id.")],
    out: Annotated[Path, Option(help="Gets input.png, views/, mesh.glb and turntable.mp4.")],
    camera: Annotated[
        Literal["orthographic", "perspective"],
        Option(help="Orthographic suits drawings, and perspective close photos."),
    ] = "orthographic",
    background: Annotated[
        Literal["auto", "plain", "matting"],
        Option(help="auto takes the transparency; or else removes a plain background; or else needs matting."),
    ] = "auto",
    enhancer: Annotated[Path | None, Option(help="By default, the one beside the model.")] = None,
    refine: Annotated[bool, Option(help="Whether to use an enhancer.")] = True,
    steps: DdimSteps = None,
    guidance: Guidance = None,
    base: Base = None,
    seed: Seed = 0,
    threads: Threads = 2,
    accelerator: Accelerator = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Make six views and a textured mesh from one picture."""
    from viewbench.pipelines.commands.image_to_3d import image_to_3d
    from viewbench.trainers.fusion.mesher import Mesher

    mesher = Mesher(enhancer=enhancer, seed=seed, threads=threads, accelerator=accelerator)
    sampling = _given(steps=steps, guidance=guidance)
    image_to_3d(image, model, base, out, camera, background, sampling, mesher, refine, overwrite)


@app.command("compare-meshers")
def compare_meshers(
    meshes: Annotated[Path, Argument(help="The test meshes, such as those of GSO.")],
    out: Annotated[Path, Option(help="A new folder, for the truth, the meshes and reports/.")],
    model: Annotated[str | None, Option(help="As for image-to-3d. It adds generated views, and its enhancer.")] = None,
    enhancer: Enhancer = None,
    views: Annotated[str | None, Option(help="With commas, some of: true, corrupted, generated, enlarged.")] = None,
    methods: Annotated[str | None, Option(help="Some of: hull, neus, initial, coarse, textured, refined.")] = None,
    ablations: Annotated[
        str | None,
        Option(help="In place of no-geometry-weight, no-outlier-dropping; also no-alignment, poisson-start."),
    ] = None,
    resolution: Annotated[int, Option(help="Of the true views.")] = 256,
    up: Up = "y",
    seed: Seed = 0,
    accelerator: Accelerator = "cpu",
    workers: Processes = None,
) -> None:
    """Score the visual hull, NeuS fusion and each step of the cascade. Run it again to finish an interrupted job."""
    from viewbench.pipelines.commands.compare_meshers import compare_meshers
    from viewbench.pipelines.meshers.settings import Study
    from viewbench.trainers.fusion.mesher import Mesher

    lists = {"views": views, "methods": methods, "ablations": ablations}
    given = {name: text.replace(",", " ").split() for name, text in lists.items() if text is not None}
    study = Study.parse({"resolution": resolution, **given}, "")
    mesher = Mesher(enhancer=enhancer, seed=seed, accelerator=accelerator)
    compare_meshers(meshes, up, model, study, mesher, out, workers)
