"""viewbench image-to-3d"""

from dataclasses import replace
from pathlib import Path

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import refuse_to_overwrite
from viewbench.core.images import write_image
from viewbench.core.progress import say
from viewbench.datasets.cutouts import Background, read_cutout
from viewbench.datasets.framing import Framing
from viewbench.geometry.cameras import CameraType
from viewbench.geometry.meshes import write_mesh
from viewbench.trainers.fusion.mesher import Mesher

# Of the picture's width. Objects have a box diagonal of 1, at which the front of a typical one is this large.
TYPICAL_FILL = {"orthographic": 0.52, "perspective": 0.62}
LEAST_INPUT = 256


def find_models(model: str) -> tuple[str, Path | None]:
    """The multi-view model, and the enhancer if it is a workspace's outputs/models/<seed>, or a stage in that."""
    folder = Path(model).expanduser()
    if (folder / "cross_domain").is_dir():
        folder = folder / "cross_domain"
    if not folder.is_dir():
        return model, None
    beside = folder.resolve().parent / "enhancer"
    return str(folder), beside if (beside / "enhancer.json").is_file() else None


def image_to_3d(
    image: Path,
    model: str,
    base: str | None,
    out: Path,
    camera: CameraType,
    background: Background,
    sampling: dict[str, float],
    mesher: Mesher,
    refine: bool,
    overwrite: bool,
) -> None:
    refuse_to_overwrite(out, overwrite)
    if out.is_file() or (out / "input.png").resolve() == image.resolve():
        raise ViewbenchError(f"{out}: --out must be a folder, and not one whose input.png is the picture itself")
    cutout = read_cutout(image, background)
    picture = Framing(TYPICAL_FILL[camera]).picture(cutout, max(LEAST_INPUT, round(len(cutout) / TYPICAL_FILL[camera])))
    source, beside = find_models(model)
    mesher = replace(mesher, enhancer=(mesher.enhancer or beside) if refine else None)
    from viewbench.models.multiview.generation import Generator
    from viewbench.rendering.meshes.turntable import write_turntable

    run = mesher.run(str(image))
    if mesher.enlarger() is None and refine:
        say("There is no enhancer beside the model, so the mesh is not refined; see --enhancer")
    with run.reproducibly():
        generate = Generator.load(source, base, run.device.type)
        first = generate.models[0]
        if camera == "perspective" and first.settings.against_perspective(first.vae is not None):
            raise ViewbenchError(f"{model}: draws orthographic views alone; leave out --camera, or take another model")
        views = generate(picture, camera, first.settings.fill, generate.sampling(sampling), run.generator("sample"))
    for stale in ("mesh.glb", "turntable.mp4"):
        (out / stale).unlink(missing_ok=True)
    write_image(out / "input.png", picture)
    views.write(out / "views")
    write_mesh(out / "mesh.glb", mesh := mesher(views, str(image), picture, show_progress=True))
    with run.reproducibly():
        write_turntable(out / "turntable.mp4", mesh, run.device)
    print(f"Wrote {out}: input.png, views/, turntable.mp4, and mesh.glb with {len(mesh.faces):,} triangles")
