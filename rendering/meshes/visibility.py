"""Which points of a mesh each camera sees."""

from torch import Tensor

from viewbench.rendering.meshes.raster import Rig

GRAZING = 0.05  # a cosine
TOLERANCE = 1.5  # in pixels, of depth on a surface that faces the camera


def visibility(rig: Rig, nearness: Tensor, screen: Tensor, points: Tensor, normals: Tensor) -> Tensor:
    """View x point: the cosine of a point's normal with the way to the camera, or 0 where it is hidden."""
    cosines = (rig.towards_eyes(points) * normals[:, None]).sum(0)
    depths, front = rig.depth(screen[2]), rig.depth(rig.look_up(nearness[None], screen, "nearest")[0])
    pixel = (1 if rig.orthographic else depths) / rig.focal_length
    return cosines * ((cosines > GRAZING) & ((depths - front) * cosines.clamp(min=0.25) < TOLERANCE * pixel))
