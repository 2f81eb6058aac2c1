"""viewbench mesh"""

from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import refuse_to_overwrite
from viewbench.datasets.view_folders import read_checked
from viewbench.geometry.cameras import CameraType
from viewbench.geometry.meshes import write_mesh
from viewbench.trainers.fusion.mesher import Mesher


def make_mesh(folder: Path, out: Path, mesher: Mesher, camera: CameraType | None, overwrite: bool) -> None:
    if out.suffix.lower() != ".glb" or out.is_dir():
        raise ViewbenchError(f"{out}: --out must name a .glb file")
    refuse_to_overwrite(out, overwrite)
    write_mesh(out, mesh := mesher(read_checked(folder, camera), str(folder), show_progress=True))
    print(f"Wrote {out}, with {len(mesh.faces):,} triangles")
