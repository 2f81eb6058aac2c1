"""The try-on benchmark's pictures: examples, person-by-garment grids, and where the attention looks."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw

from viewbench.core.files import read_json
from viewbench.core.images import Array, read_rgba, resize, tile, to_floats
from viewbench.datasets.tryon.prepared import Listed, PairFolder
from viewbench.eval.benchmarks import panels
from viewbench.eval.benchmarks.common import shown
from viewbench.eval.catalogue import METRICS
from viewbench.eval.results import Example, Score

CELL, LINES = 160, 9


def _cell(file: Path) -> Array:
    return resize(read_rgba(file)[..., :3], CELL, CELL)


def examples(test: PairFolder, folder: Path, scores: list[Score], first: list[Score], out: Path) -> list[Example]:
    """The same pairs for every method: they are chosen by the `first` method's scores."""
    metric = next(
        name for name in ("garment_lpips", "kept_psnr", first[0].metric) if any(s.metric == name for s in first)
    )
    chosen = shown((each.item, METRICS[metric].better * each.value) for each in first if each.metric == metric)
    values, found = {each.item: each.value for each in scores if each.metric == metric}, []
    for item in (each for each in test.listed if each.id in chosen):
        given = np.hstack([test.picture(name, item) for name in ("person", "agnostic", "garment")])
        true = {"input": given, "colour": test.picture("truth" if item.has_truth else "person", item)}
        own = panels.save(out, {"colour": to_floats(read_rgba(folder / "test" / f"{item.id}.png")[..., :3])})
        found.append(
            Example(item.id, metric, values[item.id], panels.save(out, {k: to_floats(v) for k, v in true.items()}), own)
        )
    return found


def _correspondences(grid: PairFolder, item: Listed, folder: Path) -> Array:
    """The result beside its garment, with a line from some cells of the torso to where each looks."""
    places = np.array(read_json(folder / "attention" / f"{item.id}.json"))
    mask, worn = (
        resize(grid.picture(name, item), len(places), len(places)) > 127 for name in ("garment_mask", "person_mask")
    )
    cells = np.argwhere((worn if worn.any() else mask) & places.any(-1))
    picture = Image.fromarray(np.hstack([_cell(folder / "grid" / f"{item.id}.png"), _cell(grid.file("garment", item))]))
    pen = ImageDraw.Draw(picture)
    for index, (row, column) in enumerate(cells[:: max(1, len(cells) // LINES)][:LINES]):
        ends = [CELL * (np.array([column, row]) + 0.5) / len(places), CELL * (places[row, column] + (1, 0))]
        colour = tuple(map(int, colormaps["tab10"](index, bytes=True)[:3]))
        pen.line([tuple(each) for each in ends], colour)
        for end in ends:
            pen.circle(tuple(end), 3, colour, "white")
    return np.array(picture)


def figures(grid: PairFolder, folder: Path, out: Path) -> dict[str, str]:
    people: dict[str, list[Listed]] = {}
    for item in grid.listed:
        people.setdefault(item.person, []).append(item)
    lines = list(people.values())
    table = [[np.full((CELL, CELL, 3), 255, np.uint8), *(_cell(grid.file("garment", item)) for item in lines[0])]]
    table += [
        [_cell(grid.file("person", line[0])), *(_cell(folder / "grid" / f"{i.id}.png") for i in line)] for line in lines
    ]
    drawn = {"Person by garment": tile(table)}
    if (folder / "attention").is_dir():
        drawn["Attention"] = tile([[_correspondences(grid, item, folder) for item in line[:3]] for line in lines])
    return panels.save(out, {title: to_floats(each) for title, each in drawn.items()}, len(table) * CELL)
