"""The command line. Each command imports what it needs when it runs, so that the others start at once."""

from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
score = Typer(no_args_is_help=True, help="Score the predictions of any tool against the truth.")
app.add_typer(score, name="score")

Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier outputs.")]
Seed = Annotated[int, Option(min=0, help="Seeds every random choice.")]
Threads = Annotated[int, Option(min=1, help="CPU threads. The result depends on this, as it does on the seed.")]
Accelerator = Annotated[Literal["cpu", "cuda"], Option(help="Where to train.")]
Workspace = Annotated[Path, Option(help="The folder that holds params.yaml.")]
Protocol = Annotated[
    str,
    Option(help="viewbench, syncdreamer (or wonder3d), inria-3dgs, nerfbaselines, sgs, pytorch3d, or a YAML file."),
]
Up = Annotated[Literal["x", "y", "z", "-x", "-y", "-z"], Option(help="The axis of the meshes that points up.")]
Camera = Annotated[Literal["orthographic", "perspective"], Option(help="The type of the six cameras.")]
Processes = Annotated[int | None, Option(min=1, help="Worker processes; by default one a core.")]
Method = Annotated[Literal["cascade", "neus"], Option(help="Wonder3D++'s cascade, or Wonder3D's NeuS fusion.")]
MeshSteps = Annotated[
    int | None, Option(min=1, help="The mesher's optimisation steps; by default 120, or 600 for NeuS.")
]
Enhancer = Annotated[
    Path | None, Option(help="A trained enhancer, outputs/models/<seed>/enhancer, with which the cascade refines.")
]
DdimSteps = Annotated[int | None, Option(help="Of DDIM: 50, or 4 for a model that predicts the picture.")]
Guidance = Annotated[float | None, Option(help="2, or 1 for a model that predicts the picture.")]
Base = Annotated[str | None, Option(help="Has the VAE and image encoder, if a released checkpoint lacks them.")]
Json = Annotated[bool, Option("--json", help="Print JSON alone, with each item's scores and hashes.")]


def _given(**options: float | None) -> dict[str, float]:
    return {name: value for name, value in options.items() if value is not None}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"viewbench {version('viewbench')}")
        raise Exit


@app.callback()
def main(_version: Annotated[bool, Option("--version", callback=_print_version, is_eager=True)] = False) -> None:
    """A reproducible training and evaluation benchmark suite for 3D vision."""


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


@score.command("images")
def score_images(
    pred: Path,
    truth: Path,
    uncertainty: Annotated[Path | None, Option(help="A map for each prediction: .npy, or a grey picture.")] = None,
    masks: Annotated[Path | None, Option(help="Score inside these alone: grey pictures, or cut-outs.")] = None,
    metrics: Annotated[
        str | None,
        Option(
            help="With commas: psnr, ssim, lpips_vgg, lpips_alex, normal_angle, fid, kid, fid_torchvision, "
            "kid_torchvision, fd_dinov2, ause_rmse, ause_mae, ause_rmse_normalised, ause_mae_normalised, aurg_rmse, "
            "aurg_mae, nll, calibration_error. By default, the protocol's."
        ),
    ] = None,
    protocol: Protocol = "viewbench",
    curves: Annotated[
        Path | None, Option(help="A new folder for the uncertainty's curves, as CSV, PDF and SVG.")
    ] = None,
    json: Json = False,
) -> None:
    """Score two folders of pictures, matched by their paths without the suffix; or two files."""
    from viewbench.eval import score_images
    from viewbench.pipelines.commands.score import check_curves, show, write_curves

    if curves is not None:
        check_curves(curves, uncertainty)
    scores = score_images(pred, truth, uncertainty=uncertainty, masks=masks, metrics=metrics, protocol=protocol)
    if curves is not None:
        write_curves(scores, curves)
    show(scores, json)


@score.command("mesh")
def score_mesh(
    pred: Path,
    truth: Path,
    axes: Annotated[
        str, Option(help="The truth's x, y and z in the prediction's: x,z,-y turns z up to y up.")
    ] = "x,y,z",
    scale: Annotated[float, Option(help="Multiplies the prediction into the truth's units.")] = 1,
    align: Annotated[bool, Option("--align", help="First fit a turn, a scale and a shift.")] = False,
    metrics: Annotated[
        str | None, Option(help="With commas: chamfer, fscore, normal_consistency, volume_iou, watertight.")
    ] = None,
    protocol: Protocol = "viewbench",
    json: Json = False,
) -> None:
    """Score two meshes, or two folders of them: GLB, glTF, OBJ, PLY or STL."""
    from viewbench.eval import score_meshes
    from viewbench.pipelines.commands.score import show

    show(score_meshes(pred, truth, axes=axes, scale=scale, align=align, metrics=metrics, protocol=protocol), json)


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
