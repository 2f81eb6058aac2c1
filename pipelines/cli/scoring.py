"""viewbench score"""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from viewbench.pipelines.cli.options import (
    Json,
    Protocol,
)

app = Typer(no_args_is_help=True, help="Score the predictions of any tool against the truth.")


@app.command("images")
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


@app.command("mesh")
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
