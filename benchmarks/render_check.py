"""Hold each six-view folder under RENDERS against rays cast at its own mesh.glb, and print the worst.

python benchmarks/render_check.py RENDERS
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation, binary_erosion

from viewbench.datasets.sixview import DEPTH_UNIT, SixViews, list_view_folders, view_path
from viewbench.geometry.cameras import VIEWS
from viewbench.geometry.mesh_files import read_mesh
from viewbench.geometry.raycast import first_hits


def disagreement(folder):
    """Shares of pixels: of the mask, away from the outline; of depths off by over 0.002; and the normals' angle."""
    views, around = SixViews.read(folder), np.ones((1, 3, 3), bool)
    hit, points, normals = first_hits(read_mesh(folder / "mesh.glb"), views.cameras)
    cast, view = np.zeros(hit.shape), np.nonzero(hit)[0]
    cast[hit] = np.concatenate([camera.project(points[view == i])[1] for i, camera in enumerate(views.cameras)])
    depths = np.array([Image.open(view_path(folder, "depth", name)) for name in VIEWS]) * DEPTH_UNIT
    wrong = np.where(views.masks > 0.5, ~binary_dilation(hit, around), binary_erosion(hit, around))
    angles = np.degrees(np.arccos((views.normals[hit] * normals).sum(1).clip(-1, 1)))
    return {
        "mask": wrong.sum() / hit.sum(),
        "depth": (np.abs(depths - cast) > 0.002).sum() / hit.sum(),
        "normals": np.median(angles),
    }


if __name__ == "__main__":
    results = {item: disagreement(folder) for item, folder in list_view_folders(Path(sys.argv[1])).items()}
    for name in ("mask", "depth", "normals"):
        ranked = sorted(((values[name], item) for item, values in results.items()), reverse=True)
        print(f"{name}: the median of {len(ranked)} objects is {ranked[len(ranked) // 2][0]:.4f}; the worst:")
        print("".join(f"  {value:.4f} {item}\n" for value, item in ranked[:8]), end="")
