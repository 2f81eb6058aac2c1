"""Nested transparent objects. A method's folder for a scene holds test/pred/, and those that it makes of outer.glb,
inner.glb and material.json. The truth's holds test/, and the same three where they are known.
"""

import tempfile
from pathlib import Path

import trimesh

from viewbench.core.files import file_digest, list_items, read_record
from viewbench.core.images import composite, read_rgba
from viewbench.eval.benchmarks import panels
from viewbench.eval.benchmarks.common import Entry, ScoringSettings, rows
from viewbench.eval.images.scoring import score_image_methods
from viewbench.eval.meshes.scoring import score_mesh_methods
from viewbench.eval.results import Example, Score
from viewbench.geometry.mesh_files import read_mesh

PROTOCOL, MATERIAL = "transparent-v1", "material.json"


def _score_surface(entries: list[Entry], which: str, scene: str, truth: Path, protocol: str) -> None:
    """Where a method found no surface, that counts as a point in the middle of the true one."""
    with tempfile.TemporaryDirectory() as folder:
        trimesh.creation.box(1e-4 * (true := read_mesh(truth)).extents).apply_translation(true.bounds.mean(0)).export(
            point := Path(folder, "point.glb")
        )
        files = {str(each.folder): own if (own := each.folder / truth.name).exists() else point for each in entries}
        scores = score_mesh_methods(
            {key: {scene: file} for key, file in files.items()},
            {scene: truth}, metrics="chamfer,fscore", protocol=protocol, check_frames=False,
        )  # fmt: skip
    names = {name: f"{which}_{name}" for name in ("chamfer", "chamfer_floor", "fscore")}
    for entry in entries:
        entry.result.scores.extend(rows(scores[str(entry.folder)], {scene: scene}, names))
        if files[str(entry.folder)] == point:
            entry.result.notes.setdefault("meshes", []).append(
                f"no {which} surface in {scene}, which counts as a point"
            )


def _score_material(entry: Entry, scene: str, truth: Path) -> None:
    true, found = (read_record(each / MATERIAL, "glass") for each in (truth, entry.folder))
    values = {"index_error": abs(found["index"] - true["index"])}
    if not (truth / "inner.glb").exists():
        volume = read_mesh(inner).volume if (inner := entry.folder / "inner.glb").exists() else 0
        values["false_filling"] = volume / read_mesh(truth / "outer.glb").volume
    hashes = [file_digest(each / MATERIAL) for each in (truth, entry.folder)]
    entry.result.scores.extend(Score(scene, name, value, PROTOCOL, *hashes) for name, value in values.items())


def _pictures(folder: Path, view: Path, truth: Path, out: Path) -> dict[str, str]:
    """Meshes are drawn only beside a true one, which gives their frame."""
    drawn = {"colour": composite(read_rgba(view))}
    for which in ("outer", "inner"):
        if (truth / "outer.glb").exists() and (file := folder / f"{which}.glb").exists():
            drawn[which] = panels.mesh_strip(read_mesh(file).apply_scale(0.65), 48)
    if (folder / "relit.png").exists():
        drawn["relit"] = composite(read_rgba(folder / "relit.png"))
    return panels.save(out, drawn)


def score_scene(entries: list[Entry], scene: str, truth: Path, settings: ScoringSettings, out: Path) -> None:
    """Adds to each entry's result. Pictures for the report go to `out`."""
    views = list_items(truth / "test", {".png"})
    folders = {str(each.folder): each.folder / "test/pred" for each in entries}
    pictures = score_image_methods(folders, views, metrics="psnr,ssim", protocol=settings.image_protocol)
    shown = [*views][len(views) // 2]
    true = _pictures(truth, views[shown], truth, out)
    for entry in entries:
        entry.result.scores.extend(found := rows(pictures[str(entry.folder)], dict.fromkeys(views, scene)))
        drawn = _pictures(entry.folder, entry.folder / f"test/pred/{shown}.png", truth, out)
        entry.result.examples.append(Example(scene, found[0].metric, found[0].value, true, drawn))
    if not (truth / "outer.glb").exists():
        return
    trained = [each for each in entries if each.result.stages]
    _score_surface(trained, "outer", scene, truth / "outer.glb", settings.mesh_protocol)
    nested = [each for each in trained if (each.folder / MATERIAL).exists()]
    if nested and (truth / "inner.glb").exists():
        _score_surface(nested, "inner", scene, truth / "inner.glb", settings.mesh_protocol)
    for entry in nested:
        _score_material(entry, scene, truth)
