"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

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
