"""One picture to six views and a mesh. A folder holds views/<id>/ (six-view folders), meshes/<id>.glb, or both."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import Array, composite, read_rgba, tile
from viewbench.datasets.sixview import DOMAINS, SixViews, list_view_folders, recorded_camera, view_path
from viewbench.eval.benchmarks import panels
from viewbench.eval.benchmarks.common import Entry, ScoringSettings, rows, shown
from viewbench.eval.catalogue import METRICS
from viewbench.eval.images.agreement import PROTOCOL, agreement
from viewbench.eval.images.scoring import score_image_methods
from viewbench.eval.meshes.scoring import score_mesh_methods
from viewbench.eval.protocols import image_rules
from viewbench.eval.results import Example, Score
from viewbench.eval.scores import Scores, files_of
from viewbench.geometry.cameras import VIEWS
from viewbench.geometry.mesh_files import MESH_SUFFIXES, read_mesh

NOVEL_VIEWS = VIEWS[1:]


def _views(folder: Path, domain: str, items: list[str]) -> dict[str, Path]:
    return {
        f"{item}/{view}": view_path(folder / "views" / item, domain, view) for item in items for view in NOVEL_VIEWS
    }


def _pictures(folder: Path, item: str) -> dict[str, Array]:
    """The novel views of each domain, in a row."""
    if not (folder / "views").is_dir():
        return {}
    strips = {"colour": _views(folder, "rgb", [item]), "normals": _views(folder, "normals", [item])}
    return {caption: tile([[composite(read_rgba(p)) for p in files.values()]]) for caption, files in strips.items()}


def _add_examples(entries: list[Entry], truth: Path, meshes: dict[str, Scores], out: Path) -> None:
    def headline(entry: Entry) -> tuple[str, dict[str, float]]:
        metric = min({score.metric for score in entry.result.scores}, key=list(METRICS).index)
        return metric, {score.item: score.value for score in entry.result.scores if score.metric == metric}

    metric, values = headline(entries[0])
    mesh_files = {key: files_of(Path(key, "meshes"), MESH_SUFFIXES) for key in meshes}
    for item in shown((item, METRICS[metric].better * value) for item, value in values.items()):
        true = _pictures(truth, item)
        if meshes:
            true["mesh"] = panels.mesh_strip(read_mesh(truth / f"meshes/{item}.glb"))
        given = composite(read_rgba(view_path(truth / "views" / item, "rgb", VIEWS[0])))
        true_files, drawn = panels.save(out, {"input": given, **true}), {}
        for entry in entries:
            if (key := str(entry.folder)) not in drawn:
                pictures = _pictures(entry.folder, item)
                if pictures:
                    pictures["error"] = panels.error_map(pictures["colour"], true["colour"])
                if key in meshes:
                    fit = next(each for each in meshes[key].items if each["id"] == item).get("transform")
                    mesh = read_mesh(mesh_files[key][item]).apply_transform(np.array(fit or entry.frame.matrix))
                    pictures["mesh"] = panels.mesh_strip(mesh)
                drawn[key] = panels.save(out, pictures)
            name, own = headline(entry)
            entry.result.examples.append(Example(item, name, own[item], true_files, drawn[key]))


def _add_agreement(entries: list[Entry], truth: Path, items: list[str]) -> None:
    """For the methods that give all twelve pictures, with those of the front view."""
    camera = recorded_camera(truth / "views" / items[0])

    @cache
    def scores(folder: Path) -> list[Score]:
        places = {item: folder / "views" / item for item in items}
        if not all(view_path(place, domain, VIEWS[0]).is_file() for place in places.values() for domain in DOMAINS):
            return []
        found = []
        for item, place in places.items():
            views = SixViews.read(place, camera)
            sha256 = hashlib.sha256(views.pixels.tobytes()).hexdigest()
            found += [Score(item, name, value, PROTOCOL, "", sha256) for name, value in agreement(views).items()]
        return found

    for entry in entries:
        entry.result.scores.extend(scores(entry.folder))


def score(entries: list[Entry], truth: Path, settings: ScoringSettings, pictures: Path) -> None:
    """Fill the entries' results. The input view is not scored."""
    items, every = sorted(list_view_folders(truth / "views")), entries
    entries = [entry for entry in every if entry.folder != truth]  # which stands only beside the agreement scores
    with_views, with_meshes = (
        {str(e.folder): e for e in entries if (e.folder / k).is_dir()} for k in ("views", "meshes")
    )
    for entry in entries:
        if str(entry.folder) not in with_views | with_meshes:
            raise ViewbenchError(f"{entry.folder}: {entry.result.method} has neither a views nor a meshes folder")

    def score_views(domain: str, metrics: tuple[str, ...]) -> dict[str, Scores]:
        files = {key: _views(Path(key), domain, items) for key in with_views}
        return score_image_methods(
            files, _views(truth, domain, items), metrics=metrics, protocol=settings.image_protocol
        )

    normals = score_views("normals", ("psnr", "normal_angle"))
    colours = score_views("rgb", image_rules(settings.image_protocol)[1].metrics + settings.distribution)
    meshes = {}
    if (truth / "meshes").is_dir():  # a render set may have none
        meshes = score_mesh_methods(
            {key: Path(key, "meshes") for key in with_meshes},
            truth / "meshes",
            frames={key: entry.frame for key, entry in with_meshes.items()},
            align=settings.align,
            protocol=settings.mesh_protocol,
        )
    item_of_view = {f"{item}/{view}": item for item in items for view in NOVEL_VIEWS}
    parts = (
        (colours, item_of_view, None),
        (normals, item_of_view, {"psnr": "normal_psnr"}),
        (meshes, {i: i for i in items}, None),
    )
    for entry in entries:
        for by_folder, item_of, rename in parts:
            if (scores := by_folder.get(str(entry.folder))) is not None:
                entry.result.scores.extend(rows(scores, item_of, rename))
                # The table's heading marks a set that is too small.
                prefix = "of the normals, " * (by_folder is normals)
                notes = [prefix + note for note in scores.notes if not note.startswith(settings.distribution)]
                entry.result.notes.setdefault("meshes" if by_folder is meshes else "pictures", []).extend(notes)
    _add_agreement(every, truth, items)
    _add_examples([entry for entry in entries if entry.result.scores], truth, meshes, pictures)
