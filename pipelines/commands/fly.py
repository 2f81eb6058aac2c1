"""viewbench fly"""

from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import read_record, refuse_to_overwrite
from viewbench.geometry import flights
from viewbench.geometry.cameras import Camera
from viewbench.models.splat_files import read_ply
from viewbench.models.splat_models import PlainModel, SplatModel, load_model
from viewbench.trainers.splats.flythrough import write_flythrough

ORBIT_SIZE = 512


def make_video(source: Path, out: Path, frames: int, up: str, overwrite: bool) -> None:
    if out.suffix.lower() != ".mp4":
        raise ViewbenchError(f"{out}: the video is an MP4, so its name should end in .mp4")
    refuse_to_overwrite(out, overwrite)
    if source.name == "posterior.safetensors" and source.with_name("model.json").exists():
        source = source.parent
    model: SplatModel
    if source.is_dir():
        record, posterior = read_record(source / "model.json", "splat-model"), source / "posterior.safetensors"
        model = (
            load_model(posterior)
            if posterior.exists()
            else PlainModel(record["background"], read_ply(source / "splats.ply"))
        )
        cameras = [Camera.from_json(fields) for fields in record["train"].values()]
        path = flights.among(cameras, model.splats.means.numpy(), frames)
    else:
        model = load_model(source) if source.suffix == ".safetensors" else PlainModel(1, read_ply(source))
        if not model.count:
            raise ViewbenchError(f"{source}: holds no splats")
        axis = np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1)
        path = flights.around(model.splats.means.numpy(), axis, ORBIT_SIZE, frames)
    write_flythrough(model, path, out)
    print(f"Wrote {out}, from {model.count:,} splats with harmonics of degree {model.splats.sh_degree}")
