"""Virtual try-on. A method's folder holds test/<id>.png and grid/<id>.png, and perhaps attention/<id>.json."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from itertools import batched
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_erosion

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import digest, file_digest
from viewbench.core.images import Array, read_rgba, to_floats
from viewbench.core.progress import progress
from viewbench.datasets.tryon.prepared import Listed, PairFolder
from viewbench.eval import protocols
from viewbench.eval.benchmarks import tryon_pictures
from viewbench.eval.benchmarks.common import Entry, ScoringSettings, rows
from viewbench.eval.images import pixelwise, retrieval
from viewbench.eval.images.distribution import BATCH, Features, frechet, kernel_distance
from viewbench.eval.images.scoring import NETWORKS, score_image_methods
from viewbench.eval.results import Result, Score

PROTOCOL = "tryon-v1"
THIRDS = ("easiest", "middle", "hardest")
IN_GARMENT = {"psnr": "garment_psnr", "ssim": "garment_ssim", "lpips_vgg": "garment_lpips"}
type Found = dict[Path, list[Score]]  # by a method's folder


def thirds(listed: Sequence[Listed]) -> dict[str, list[Listed]]:
    """By the difference of the two poses. A pair that has none is in no third."""
    ranked = sorted(
        (each for each in listed if each.difference is not None), key=lambda each: (each.difference, each.id)
    )
    count = len(ranked)
    return {name: ranked[count * k // 3 : count * (k + 1) // 3] for k, name in enumerate(THIRDS)} if count >= 6 else {}


def _solid(mask: Array) -> Array:
    """Without the rim, where the garment is mixed with what lies beside it."""
    inner: Array = binary_erosion(mask > 127)
    return inner if inner.any() else mask == mask.max()


def _by_pixels(test: PairFolder, protocol: str, found: Found) -> None:
    """With no truth, retrieval looks where the old garment was."""
    label, rules = protocols.image_rules(protocol)
    garments = {
        name: retrieval.signature(test.picture("garment", item), _solid(test.picture("garment_mask", item)))
        for name, item in {each.garment: each for each in test.listed}.items()
    }
    among = cache(lambda name: [garments[each] for each in retrieval.candidates(name, garments)])
    for item in progress(test.listed, "scoring pairs"):
        name = "truth" if item.has_truth else "person"
        reference, worn, person = (test.picture(each, item) for each in (name, f"{name}_mask", "person"))
        regions = {"kept_psnr": (person, (test.picture("agnostic_mask", item) == 255) & (worn == 0))}
        regions |= {"outside_psnr": (reference, worn == 0)} if item.has_truth else {}
        known = digest([file_digest(test.file(each, item)) for each in (name, "agnostic", "garment")])
        for folder, scores in found.items():
            picture = read_rgba(file := folder / "test" / f"{item.id}.png")[..., :3]
            if picture.shape != reference.shape:
                raise ViewbenchError(f"{file}: should be {len(reference)} pixels a side")
            values = {
                metric: pixelwise.psnr(to_floats(picture), to_floats(true), rules, mask)
                for metric, (true, mask) in regions.items()
                if mask.any()
            }
            scores += [Score(item.id, *each, f"{label}+masked", known, file_digest(file)) for each in values.items()]
            if len(garments) > 1:
                right = retrieval.is_retrieved(retrieval.signature(picture, _solid(worn)), among(item.garment))
                scores.append(Score(item.id, "retrieval", float(right), PROTOCOL, known, file_digest(file)))


def _in_garment(test: PairFolder, protocol: str, found: Found) -> None:
    known = [each for each in test.listed if each.has_truth and test.picture("truth_mask", each).max() > 127]
    if not known:
        return
    truths, masks = ({each.id: test.file(name, each) for each in known} for name in ("truth", "truth_mask"))
    predictions = {str(folder): folder / "test" for folder in found}
    scored = score_image_methods(predictions, truths, masks=masks, metrics=[*IN_GARMENT], protocol=protocol)
    for folder, scores in found.items():
        scores += rows(scored[str(folder)], {name: name for name in truths}, IN_GARMENT)


def _distances(
    test: PairFolder, folders: Collection[Path], metrics: Sequence[str], bins: dict[str, list[Listed]]
) -> dict[str, Found]:
    """By bin. The real pictures are the truths where known, and else the people in their own garments."""
    files = {folder: [folder / "test" / f"{each.id}.png" for each in test.listed] for folder in folders}
    real = [test.file("truth" if each.has_truth else "person", each) for each in test.listed]
    found: dict[str, Found] = {name: {folder: [] for folder in folders} for name in bins}
    position = {each.id: index for index, each in enumerate(test.listed)}
    with ExitStack() as stack:

        @cache
        def features(network: str, folder: Path | None) -> Features:
            stack.enter_context(closing(whole := Features()))
            for some in progress([*batched(files.get(folder or Path(), real), BATCH, strict=False)], "features"):
                whole.add_pictures(network, np.stack([read_rgba(file)[..., :3] for file in some]))
            return whole

        for name, items in ((name, items) for name, items in bins.items() if len(items) > 1):
            indices = [position[each.id] for each in items]
            for folder, metric in ((folder, metric) for folder in folders for metric in metrics):
                with closing(Features()) as first, closing(Features()) as second:
                    first.add(features(NETWORKS[metric], folder).rows(indices))
                    second.add(features(NETWORKS[metric], None).rows(indices))
                    value = (kernel_distance if metric.startswith("kid") else frechet)(first, second)
                hashes = [digest([file_digest(each[index]) for index in indices]) for each in (real, files[folder])]
                found[name][folder].append(Score(f"all:{len(items)}", metric, value, PROTOCOL, *hashes))
    return found


def score_tryon_methods(entries: list[Entry], data: Path, settings: ScoringSettings, out: Path) -> list[Result]:
    """Each entry's result on all test pairs, and one for each third. Pictures for the report go to `out`."""
    test, found = PairFolder(data / "test"), {each.folder: list[Score]() for each in entries}
    _in_garment(test, settings.image_protocol, found)
    _by_pixels(test, settings.image_protocol, found)
    networks = {NETWORKS[name] for name in settings.distribution}  # each gives its FID and its KID
    bins = {"": test.listed} | {f"-{name}": items for name, items in thirds(test.listed).items()}
    of_sets, results = _distances(test, found, [name for name, each in NETWORKS.items() if each in networks], bins), []
    for suffix, items in bins.items():
        ids = {each.id for each in items}
        for entry in entries:
            scores = [each for each in found[entry.folder] if each.item in ids] + of_sets[suffix][entry.folder]
            results.append(replace(entry.result, dataset=entry.result.dataset + suffix, scores=scores))
    grid = PairFolder(data / "grid")
    for index, entry in enumerate(entries):
        examples = tryon_pictures.examples(test, entry.folder, results[index].scores, results[0].scores, out)
        results[index] = replace(
            results[index], examples=examples, figures=tryon_pictures.figures(grid, entry.folder, out)
        )
    return results
