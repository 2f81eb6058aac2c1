"""What Blender hands back."""

from dataclasses import dataclass

from viewbench.core.images import Array


@dataclass(frozen=True)
class Shots:
    colours: Array  # view x height x width x RGBA, bytes
    normals: Array  # unit vectors in the world's frame
    depths: Array  # along the camera's axis, at the pixel's centre; 0 on the background
    vertices: Array  # of the surface as it was rendered
    faces: Array
