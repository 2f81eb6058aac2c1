"""Novel views of scenes. A folder holds <scene>/test/pred/<view>.png, and may hold test/uncertainty/<view>.npy."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.files import read_json
from viewbench.core.images import composite
from viewbench.eval import protocols
from viewbench.eval.benchmarks import panels
from viewbench.eval.benchmarks.common import Entry, ScoringSettings, rows, shown
from viewbench.eval.images.files import SUFFIXES, read_picture, read_uncertainty
from viewbench.eval.images.scoring import Prediction, score_image_methods
from viewbench.eval.images.uncertainty import RANKING, TRIVIAL_MAPS
from viewbench.eval.results import SIZES, Example
from viewbench.eval.scores import Scores, files_of, match


def score_scene(
    tests: Mapping[str, Path], truth: Path, protocol: str = protocols.DEFAULT
) -> dict[tuple[str, str | None], Scores]:
    """Score `test` folders. Each with uncertainty is also scored with each trivial map, named second in the key."""
    maps = {key: test / "uncertainty" for key, test in tests.items() if (test / "uncertainty").is_dir()}
    predictions = {key: Prediction(test / "pred", maps.get(key)) for key, test in tests.items()}
    scored = score_image_methods(predictions, truth, protocol=protocol)
    found: dict[tuple[str, str | None], Scores] = {(key, None): scores for key, scores in scored.items()}
    for key in maps:
        with tempfile.TemporaryDirectory() as scratch:
            trivial: dict[str, dict[str, Path]] = {name: {} for name in TRIVIAL_MAPS}
            for index, (view, path) in enumerate(files_of(tests[key] / "pred", SUFFIXES).items()):
                for name, make in TRIVIAL_MAPS.items():
                    trivial[name][view] = Path(scratch, f"{name}{index}.npy")
                    np.save(trivial[name][view], make(view, composite(read_picture(path))))
            given = {name: Prediction(tests[key] / "pred", files) for name, files in trivial.items()}
            for name, scores in score_image_methods(given, truth, metrics=RANKING, protocol=protocol).items():
                found[key, name] = scores
    return found


def _add_examples(entries: list[Entry], scene: str, truth: Path, scored: Mapping[str, Scores], out: Path) -> None:
    truths = files_of(truth, SUFFIXES)
    metric = next(iter(scored[str(entries[0].folder)].metrics))
    values = {key: {item["id"]: item[metric] for item in scores.items} for key, scores in scored.items()}
    for view in shown(values[str(entries[0].folder)].items()):
        true = composite(read_picture(truths[view]))
        for entry in entries:
            test, only = entry.folder / scene / "test", {view: truths[view]}
            picture = composite(read_picture(match(test / "pred", only, SUFFIXES, "prediction", [])[view]))
            pictures = {"colour": picture, "error": panels.error_map(picture, true)}
            if (test / "uncertainty").is_dir():
                file = match(test / "uncertainty", only, SUFFIXES, "uncertainty map", [])[view]
                pictures["uncertainty"] = panels.uncertainty_map(read_uncertainty(file)[0])
            files = panels.save(out, {"colour": true}), panels.save(out, pictures)
            entry.result.examples.append(Example(f"{scene}/{view}", metric, values[str(entry.folder)][view], *files))


def score(entries: list[Entry], truths: Mapping[str, Path], settings: ScoringSettings, pictures: Path) -> None:
    """Fill the entries' results, and add an entry for each trivial uncertainty map on each method that has maps."""
    methods = list(entries)
    for entry in methods:
        without = [scene for scene in truths if not (entry.folder / scene / "test/uncertainty").is_dir()]
        if 0 < len(without) < len(truths):
            raise ViewbenchError(f"{entry.folder}: has uncertainty maps for some scenes, but not for {some(without)}")
    added: dict[tuple[str, int], Entry] = {}
    for scene, truth in truths.items():
        scored = score_scene(
            {str(e.folder): e.folder / scene / "test" for e in methods}, truth, settings.image_protocol
        )
        for entry in methods:
            for trivial in (None, *TRIVIAL_MAPS):
                if (scores := scored.get((str(entry.folder), trivial))) is None:
                    continue
                result = entry.result
                if trivial is not None:
                    blank = replace(
                        result,
                        method=f"{trivial} ({result.method})",
                        scores=[],
                        curves={},
                        examples=[],
                        notes={},
                        sizes={},
                    )
                    result = added.setdefault((blank.method, blank.seed), replace(entry, result=blank)).result
                result.scores.extend(rows(scores, {item["id"]: scene for item in scores.items}))
                result.notes.setdefault("pictures", []).extend(f"{scene}: {note}" for note in scores.notes)
                if (file := entry.folder / scene / "model.json").exists():
                    with reading(file, "a model's sizes"):
                        result.sizes[scene] = {name: int(n) for name, n in read_json(file).items() if name in SIZES}
                if scores.curves:
                    result.curves[scene] = scores.curves
        _add_examples(
            methods, scene, truth, {key: s for (key, trivial), s in scored.items() if trivial is None}, pictures
        )
    distinct: dict[object, Entry] = {}
    for entry in added.values():  # methods that differ in their uncertainty alone share their trivial maps
        distinct.setdefault((entry.result.seed, *entry.result.scores), entry)
    entries.extend(distinct.values())
