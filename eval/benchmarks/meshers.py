"""Meshers, each from the same views; and ways of enlarging views. The folder holds:

truth/meshes/<id>.glb, truth/new_views/<id>/<k>.png, and the same under <views>/<method>/
truth/enlarged/<id>/ and enlarged/<method>/<id>/, which are six-view folders
"""

from collections.abc import Callable
from pathlib import Path

from viewbench.core.files import list_items
from viewbench.core.images import Array, composite, read_rgba, tile
from viewbench.datasets.sixview import list_view_folders, view_path
from viewbench.eval.benchmarks import panels
from viewbench.eval.benchmarks.common import ScoringSettings, rows, shown
from viewbench.eval.catalogue import METRICS
from viewbench.eval.images.scoring import score_image_methods
from viewbench.eval.meshes.scoring import score_mesh_methods
from viewbench.eval.results import Example, Result
from viewbench.geometry.cameras import VIEWS

STAGE = "compare_meshers"
CONDITIONS = ("true", "corrupted", "generated", "enlarged")
ORDER = ("refined", "textured", "coarse", "initial", "neus", "hull", "enhancer", "bicubic")  # ablations follow
MESH_METRICS = ("chamfer", "fscore", "volume_iou", "watertight")
Files = dict[str, Path]


def _strips(files: Files, item: str) -> dict[str, Array]:
    own = [path for name, path in files.items() if name.rpartition("/")[0] == item]
    return {"colour": tile([[composite(read_rgba(path)) for path in own]])}


def _add_pictures(
    results: dict[Path, Result], files: dict[Path, Files], truth: Files, protocol: str, out: Path
) -> None:
    scores = score_image_methods({str(folder): each for folder, each in files.items()}, truth, protocol=protocol)
    chosen: dict[str, list[str]] = {}
    for folder, own in files.items():
        result = results[folder]
        result.scores.extend(found := rows(scores[str(folder)], {name: name.rpartition("/")[0] for name in truth}))
        metric = found[0].metric
        values = {each.item: each.value for each in found if each.metric == metric}
        for item in chosen.setdefault(result.study, shown((i, METRICS[metric].better * v) for i, v in values.items())):
            true, drawn = (panels.save(out, _strips(each, item)) for each in (truth, own))
            result.examples.append(Example(item, metric, values[item], true, drawn))


def _enlarged(folder: Path, domain: str) -> Files:
    items = list_view_folders(folder).items()
    return {f"{item}/{view}": view_path(place, domain, view) for item, place in items for view in VIEWS}


def score(
    folder: Path, dataset: str, result: Callable[..., Result], settings: ScoringSettings, out: Path
) -> list[Result]:
    """`result` knows the preset and the seed. Pictures for the report go to `out`."""
    results, truth, protocol = {}, folder / "truth", settings.image_protocol
    for condition in CONDITIONS:
        study = "enhancer" if condition == "enlarged" else f"meshers_{condition}"
        for place in sorted(folder.glob(f"{condition}/*"), key=lambda p: ((*ORDER, p.name).index(p.name), p.name)):
            stages = [f"{STAGE}#{condition}/{place.name}"]
            about = {"dataset": f"{dataset}, {condition} views", "method": place.name, "stages": stages, "study": study}
            results[place] = result("image_to_3d", **about)

    if meshers := [place for place in results if (place / "meshes").is_dir()]:
        sources = {str(place): place / "meshes" for place in meshers}
        scores = score_mesh_methods(
            sources, truth / "meshes", metrics=MESH_METRICS, protocol=settings.mesh_protocol, check_frames=False
        )
        for place in meshers:
            results[place].scores.extend(
                rows(own := scores[str(place)], {each["id"]: each["id"] for each in own.items})
            )
            results[place].notes["meshes"] = own.notes
        pictured = {place: list_items(new, {".png"}) for place in meshers if (new := place / "new_views").is_dir()}
        if pictured:
            _add_pictures(results, pictured, list_items(truth / "new_views", {".png"}), protocol, out)
    if enlargers := [place for place in results if place not in meshers]:
        true, normals = _enlarged(truth / "enlarged", "rgb"), _enlarged(truth / "enlarged", "normals")
        _add_pictures(results, {place: _enlarged(place, "rgb") for place in enlargers}, true, protocol, out)
        files = {str(place): _enlarged(place, "normals") for place in enlargers}
        scores = score_image_methods(files, normals, metrics="psnr", protocol=protocol)
        for place in enlargers:
            item_of = {name: name.rpartition("/")[0] for name in normals}
            results[place].scores.extend(rows(scores[str(place)], item_of, {"psnr": "normal_psnr"}))
    return list(results.values())
