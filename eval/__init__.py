"""Score saved predictions, from any tool, under named protocols. docs/scoring.md describes this interface.

Its names load on first use, which spares every stage their imports. Stages import them from their own modules, where
the fingerprint sees them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from viewbench.eval.images.scoring import Prediction, score_image_methods, score_images
    from viewbench.eval.meshes.alignment import Frame
    from viewbench.eval.meshes.scoring import score_mesh_methods, score_meshes
    from viewbench.eval.scores import Scores

__all__ = ["Frame", "Prediction", "Scores", "score_image_methods", "score_images", "score_mesh_methods", "score_meshes"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'viewbench.eval' has no attribute '{name}'")
    place = "meshes.scoring" if "mesh" in name or name == "Frame" else "images.scoring"
    return getattr(import_module(f"viewbench.eval.{place}"), name)
