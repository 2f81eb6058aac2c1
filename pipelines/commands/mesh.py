"""viewbench mesh"""

from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import refuse_to_overwrite
from viewbench.datasets.sixview import SixViews
from viewbench.geometry.meshes import write_mesh
from viewbench.trainers.fusion.settings import NeusSettings


def make_mesh(folder: Path, out: Path, steps: int, seed: int, threads: int, accelerator: str, overwrite: bool) -> None:
    if out.suffix.lower() != ".glb" or out.is_dir():
        raise ViewbenchError(f"{out}: --out must name a .glb file")
    refuse_to_overwrite(out, overwrite)
    views = SixViews.read(folder)
    from viewbench.trainers.fusion.neus import fuse
    from viewbench.trainers.harness import Run

    mesh = fuse(views, NeusSettings(steps=steps), Run(str(folder), seed, threads, accelerator))
    write_mesh(out, mesh)
    print(f"Wrote {out}, with {len(mesh.faces):,} triangles")
