"""Score saved predictions, from any tool, under named protocols. docs/scoring.md describes this interface."""

from viewbench.eval.images.scoring import Prediction, score_image_methods, score_images
from viewbench.eval.meshes.alignment import Frame
from viewbench.eval.meshes.scoring import score_mesh_methods, score_meshes
from viewbench.eval.scores import Scores

__all__ = ["Frame", "Prediction", "Scores", "score_image_methods", "score_images", "score_mesh_methods", "score_meshes"]
