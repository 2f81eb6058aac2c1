"""Read a try-on set, generated or the user's, and preprocess its pairs."""

from collections.abc import Callable
from functools import partial
from itertools import batched
from pathlib import Path

from viewbench.core.files import atomic_folder, link_tree, write_record
from viewbench.core.seeds import unit_hash
from viewbench.datasets.tryon.generated import GeneratedSet
from viewbench.datasets.tryon.layouts import open_set, split_pairs
from viewbench.datasets.tryon.prepared import INDEX, pack_pairs, read_index, write_index, write_pairs
from viewbench.datasets.tryon.preprocessing import PairFiles
from viewbench.pipelines import layout
from viewbench.pipelines.fanout import Task
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import make_parts, publish_parts, workers_for
from viewbench.pipelines.tryon.settings import Data, Sizes

GRID = 4, 6  # people, and garments
SHARE = 50  # outfits or pairs to a task


def _then_mark(job: Callable[[], None], mark: Path) -> None:
    job()
    mark.touch()


def _generate(stage: Stage, figures: GeneratedSet) -> None:
    tasks = {}
    for split, count in figures.counts.items():
        for first in range(0, count, SHARE):
            job = partial(figures.write_outfits, split, range(first, min(count, first + SHARE)))
            mark = stage.work / f"{split}-{first}"
            tasks[mark.name] = Task(partial(_then_mark, job, mark), mark)
    figures.write_lists()
    workers_for(stage).finish(tasks, "drawing figures")


def _grid(test: list[PairFiles]) -> list[PairFiles]:
    order = sorted(test, key=lambda pair: unit_hash("grid", pair.id))
    people = [*dict.fromkeys(each.person for each in order)]
    people = people[: min(GRID[0], max(1, len(people) // 2))]
    garments = [*dict.fromkeys(each.garment for each in order[::-1] if each.garment not in people)]
    return [PairFiles(person, garment) for person in people for garment in garments[: GRID[1]] or [order[0].garment]]


def tryon_data(stage: Stage) -> None:
    data, sizes = stage.settings("tryon.data", Data), stage.settings("tryon.sizes", Sizes)
    work = stage.start(layout.FINGERPRINTS / "tryon_data")
    folder = work / "figures" if data.folder is None else Path(data.folder).expanduser()
    if data.folder is None:
        _generate(stage, GeneratedSet(data.figures, sizes.final, folder))
    splits = split_pairs(open_set(folder, data.garments), data.pairing, data.validation)
    train, splits["grid"] = splits.pop("train"), _grid(splits["test"])
    tasks = {
        index.name: Task(partial(write_pairs, pairs, sizes.final, work / split, index), index)
        for split, listed in splits.items()
        for number, pairs in enumerate(batched(listed, SHARE, strict=False))
        if (index := work / f"{split}-{number}.json")
    }
    workers_for(stage).finish(tasks, "preparing pairs")
    parts = make_parts(
        stage,
        len(train),
        lambda rows: partial(pack_pairs, train[rows.start : rows.stop], sizes.super, sizes.final),
        "packing",
    )
    with atomic_folder(layout.TRYON_DATA) as out:
        write_record(
            out / "train" / INDEX, "tryon-rows", {"count": len(train), "hash": publish_parts(parts, out / "train")}
        )
        for split in splits:
            link_tree(work / split, out / split)
            write_index(
                out / split / INDEX,
                [each for name in tasks if name.startswith(split) for each in read_index(work / name)],
            )
        if data.folder is None:
            link_tree(folder / "test", out / "photos")
