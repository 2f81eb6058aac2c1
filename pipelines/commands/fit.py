"""viewbench fit"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import refuse_to_overwrite, write_json
from viewbench.core.images import IMAGE_SUFFIXES, Array, write_image
from viewbench.core.seeds import rng
from viewbench.datasets.signals.samples import Samples, as_bytes, as_values, grid_of
from viewbench.geometry.mesh_files import MESH_SUFFIXES, read_mesh
from viewbench.trainers.fields.settings import Method

if TYPE_CHECKING:
    from viewbench.models.fields.settings import Backbone
    from viewbench.trainers.fields.prior import Prior
    from viewbench.trainers.harness import Run

MOST_PIXELS = 2**24
MESH_SAMPLES, MESH_GRID, TRUNCATION = 300_000, 128, 0.05


def method_for(backbone: Backbone, detail: int, steps: int) -> Method:
    """`detail` is the pixels or voxels along a side."""
    on_grid = backbone in ("dense", "hash", "triplane")
    sizes = {"width": 32, "depth": 2} if on_grid else {"depth": 4}
    bands = {"octaves": max(1, int(np.log2(detail)) - 1), "fourier_scale": detail / 32, "omega": 30}
    rate = {"siren": 0.0005, "relu": 0.003}.get(backbone, 0.005)
    values = {"backbone": backbone, "steps": steps, "points": 4096, "learning_rate": rate, "levels": 8}
    return Method.parse(values | sizes | bands | {"grid": min(max(detail, 2), 4096)}, "")


def _fit(method: Method, samples: Samples, parameters: int, sizes: tuple[int, ...], run: Run) -> tuple[Prior, Array]:
    import torch

    from viewbench.models.fields.field import sized
    from viewbench.trainers.fields.prior import in_parts
    from viewbench.trainers.fields.training import fit_signal

    prior = fit_signal(sized(method, len(sizes), samples.values.shape[2], parameters), samples, run)
    with run.reproducibly(), torch.no_grad():
        values = in_parts(prior.field, torch.from_numpy(grid_of(*sizes)).to(run.device))
    return prior, values.cpu().numpy().reshape(*sizes, -1)


def _fit_image(
    file: Path, out: Path, backbone: Backbone, parameters: int, steps: int, run: Run
) -> tuple[Prior, dict[str, float]]:
    from viewbench.datasets.signals.images import read_picture
    from viewbench.eval.benchmarks.fields import TrueImage

    sizes = (picture := read_picture(file)).shape[:2]
    if np.prod(sizes) > MOST_PIXELS:
        raise ViewbenchError(f"{file}: {sizes[1]} x {sizes[0]} is over the limit of {MOST_PIXELS:,} pixels")
    samples = Samples(grid_of(*sizes)[None], as_values(picture).reshape(1, -1, 3))
    prior, values = _fit(method_for(backbone, max(sizes), steps), samples, parameters, sizes, run)
    write_image(out / "fitted.png", as_bytes(values))
    write_json(out / "placement.json", {"height": sizes[0], "width": sizes[1]})
    return prior, TrueImage(picture, np.zeros((0, 2))).score(as_bytes(values))


def _fit_mesh(
    file: Path, out: Path, backbone: Backbone, parameters: int, steps: int, run: Run
) -> tuple[Prior, dict[str, float]]:
    from viewbench.datasets.signals import shapes
    from viewbench.eval import score_meshes
    from viewbench.geometry.meshes import write_mesh

    mesh = read_mesh(file)
    rows = shapes.sample_distances(shapes.placed(mesh), MESH_SAMPLES, rng("fit", run.seed), TRUNCATION)[None]
    samples = Samples(rows[..., :3].copy(), rows[..., 3:].copy())
    prior, values = _fit(method_for(backbone, MESH_GRID, steps), samples, parameters, (MESH_GRID,) * 3, run)
    if (surface := shapes.surface_of(values[..., 0])) is None:
        raise ViewbenchError(f"{file}: the field has no inside; the mesh may be a sheet, or --steps too few")
    write_mesh(out / "fitted.glb", surface.apply_transform(np.linalg.inv(shapes.placement(mesh))))
    write_json(out / "placement.json", {"mesh_to_field": shapes.placement(mesh).tolist(), "truncation": TRUNCATION})
    return prior, score_meshes(out / "fitted.glb", file, metrics="chamfer,volume_iou").metrics


def fit(
    file: Path, out: Path | None, backbone: Backbone, parameters: int, steps: int, run: Run, overwrite: bool
) -> None:
    from viewbench.models.fields.field import parameter_count

    if (suffix := file.suffix.lower()) not in IMAGE_SUFFIXES | MESH_SUFFIXES or file.is_dir():
        raise ViewbenchError(
            f"{file}: is no image or mesh file; the formats are {', '.join(sorted(IMAGE_SUFFIXES | MESH_SUFFIXES))}"
        )
    out = out or Path(f"{file.stem}-field")
    refuse_to_overwrite(out, overwrite)
    if out.is_file() or file.resolve() in ((out / "fitted.png").resolve(), (out / "fitted.glb").resolve()):
        raise ViewbenchError(
            f"{out}: --out must be a folder, and not the one in which the fit would replace {file.name}"
        )
    prior, scores = (_fit_image if suffix in IMAGE_SUFFIXES else _fit_mesh)(file, out, backbone, parameters, steps, run)
    prior.save(out / "field.safetensors")
    write_json(out / "metrics.json", scores | {"parameters": parameter_count(prior)})
    print(
        f"Wrote {out}: {parameter_count(prior):,} parameters, " + ", ".join(f"{k} {v:.4g}" for k, v in scores.items())
    )
