"""The test objects as scoring takes them: views/<id>/, meshes/<id>.glb, and inputs/<id>.png at full size."""

from collections.abc import Iterable
from pathlib import Path

from viewbench.core.files import remove
from viewbench.core.images import write_image
from viewbench.datasets.renderings import Rendering
from viewbench.datasets.sixview import COLOUR


def copy_meshes(renderings: Iterable[tuple[str, Rendering]], out: Path) -> None:
    """All or none, since a table cannot compare methods on different objects."""
    if not all(rendering.copy_mesh(out / f"meshes/{item}.glb") for item, rendering in renderings):
        remove(out / "meshes")


def write_truth(renderings: dict[str, Rendering], size: int, out: Path) -> None:
    for item, rendering in renderings.items():
        views = rendering.views()
        views.resized(size).write(out / "views" / item)
        write_image(out / f"inputs/{item}.png", views.pixels[COLOUR, 0])
    copy_meshes(renderings.items(), out)
