"""Score folders of pictures. They stream through in small batches, and each truth is read and encoded once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from viewbench.core.errors import ViewbenchError, some
from viewbench.core.files import file_digest
from viewbench.core.images import Array, to_bytes
from viewbench.core.progress import progress
from viewbench.eval import protocols
from viewbench.eval.catalogue import METRICS
from viewbench.eval.images import pixelwise, uncertainty
from viewbench.eval.images.files import SUFFIXES, flatten, read_mask, read_picture, read_uncertainty
from viewbench.eval.protocols import ImageRules
from viewbench.eval.scores import Scores, Source, choose, files_of, match

OF_MAPS = (*uncertainty.RANKING, *uncertainty.PROBABILISTIC)
NETWORKS = {
    "fid": "original",
    "kid": "original",
    "fid_torchvision": "torchvision",
    "kid_torchvision": "torchvision",
    "fd_dinov2": "dinov2",
}
IMAGE_METRICS = ("psnr", "ssim", "lpips_vgg", "lpips_alex", "normal_angle", *NETWORKS, *OF_MAPS)
LEAST_SIDE = {"ssim": 11, "lpips_vgg": 16, "lpips_alex": 31}
LPIPS_MAX_PIXELS = 13_000_000  # VGG's features take about 1.3 kB a pixel
BATCH_PIXELS, BATCH_ITEMS = 256 * 256, 16


@dataclass(frozen=True)
class Prediction:
    pictures: Source
    uncertainty: Source | None = None


@dataclass(frozen=True, eq=False)
class _Truth:
    id: str
    path: Path
    rgba: Array
    rgb: Array
    mask: Array | None
    hashes: dict[str, str]


def _check_size(path: Path, pixels: Array, truth: Path, true_pixels: Array) -> None:
    (height, width), (true_height, true_width) = pixels.shape[:2], true_pixels.shape[:2]
    if (height, width) != (true_height, true_width):
        raise ViewbenchError(f"{path}: its size is {width} x {height}, but {truth} is {true_width} x {true_height}")


def _batches(
    files: Mapping[str, Path], masks: Mapping[str, Path], rules: ImageRules, names: set[str]
) -> Iterator[list[_Truth]]:
    batch: list[_Truth] = []
    for item, path in progress(files.items(), "scoring pictures"):
        rgba, mask, hashes = read_picture(path), None, {"truth_sha256": file_digest(path)}
        height, width = rgba.shape[:2]
        for name in sorted(names & LEAST_SIDE.keys()):
            if min(height, width) < LEAST_SIDE[name]:
                raise ViewbenchError(f"{path}: is {width} x {height}; {name} needs {LEAST_SIDE[name]} pixels a side")
            if name != "ssim" and height * width > LPIPS_MAX_PIXELS:
                raise ViewbenchError(f"{path}: is {width} x {height}; {name} takes up to {LPIPS_MAX_PIXELS:,} pixels")
        if masks:
            mask, hashes["mask_sha256"] = read_mask(masks[item]), file_digest(masks[item])
            _check_size(masks[item], mask, path, rgba)
        full = len(batch) >= min(BATCH_ITEMS, BATCH_PIXELS // (height * width))
        if batch and (full or rgba.shape != batch[0].rgba.shape):
            yield batch
            batch = []
        batch.append(_Truth(item, path, rgba, flatten(rgba, rules, mask), mask, hashes))
    yield batch


class _Method:
    """One method's files, and its scores so far."""

    def __init__(
        self,
        prediction: Prediction,
        truths: Mapping[str, Path],
        label: str,
        rules: ImageRules,
        names: list[str],
        named_by_user: bool,
    ) -> None:
        self.named_by_user, self.on_other_background = named_by_user, list[str]()
        self.rules, self.scores, self.curves = rules, Scores(label), dict[str, Array]()
        self.files = match(prediction.pictures, truths, SUFFIXES, "prediction", self.scores.notes)
        self.names = [name for name in names if prediction.uncertainty is not None or name not in OF_MAPS]
        self.maps = {}
        if prediction.uncertainty is not None:
            self.maps = match(prediction.uncertainty, truths, SUFFIXES, "uncertainty map", self.scores.notes)

    def _score_map(self, truth: _Truth, rgb: Array) -> dict[str, Any]:
        spread, floats = read_uncertainty(path := self.maps[truth.id])
        _check_size(path, spread, truth.path, truth.rgb)
        residuals = rgb - truth.rgb
        if truth.mask is not None:
            residuals, spread = residuals[truth.mask], spread[truth.mask]
        values, curves = uncertainty.sparsification(residuals, spread, self.rules.fractions)
        if set(self.names) & set(uncertainty.PROBABILISTIC) and spread.min() >= 0 and (floats or self.named_by_user):
            more_values, more_curves = uncertainty.likelihood(residuals, spread)
            values, curves = values | more_values, curves | more_curves
        for name, curve in curves.items():
            self.curves[name] = self.curves.get(name, 0) + curve
        return {name: values[name] for name in self.names if name in values} | {"uncertainty_sha256": file_digest(path)}

    def add(self, truth: _Truth) -> Array:
        """Score one item by the metrics that need no network, and return its picture."""
        rgba = read_picture(path := self.files[truth.id])
        _check_size(path, rgba, truth.path, truth.rgba)
        rgb = flatten(rgba, self.rules, truth.mask)
        if (empty := truth.rgba[..., 3] == 0).any() and np.median(np.abs(rgb[empty] - self.rules.background)) > 0.2:
            self.on_other_background.append(truth.id)
        measures: dict[str, Callable[[], float]] = {
            "psnr": lambda: pixelwise.psnr(rgb, truth.rgb, self.rules, truth.mask),
            "ssim": lambda: pixelwise.ssim(rgb, truth.rgb, self.rules, truth.mask),
            "normal_angle": lambda: pixelwise.normal_angle(rgba, truth.rgba, truth.mask),
        }
        try:
            values = {name: measures[name]() for name in self.names if name in measures}
        except ValueError as error:
            raise ViewbenchError(f"{truth.path}: {error}") from error
        values |= self._score_map(truth, rgb) if self.maps else {}
        self.scores.items.append({"id": truth.id, **values, "pred_sha256": file_digest(path), **truth.hashes})
        return rgb

    def finish(self) -> None:
        scores = self.scores
        asked = [name for name in uncertainty.PROBABILISTIC if name in self.names]
        if negative := [item["id"] for item in scores.items if asked and asked[0] not in item]:
            flaw = "is below 0" if self.named_by_user else "is below 0, or not stored as floats"
            cause = f"{' and '.join(asked)} read a map as a standard deviation, but {negative[0]}'s {flaw}"
            if self.named_by_user:
                raise ViewbenchError(cause)
            scores.notes.append(f"left out: {cause}")
            scores.items = [{key: value for key, value in item.items() if key not in asked} for item in scores.items]
            self.curves.pop("coverage", None)
        if self.on_other_background:
            scores.notes.append(
                f"the protocol lays the truth over the grey level {self.rules.background:g}, "
                f"but these predictions seem to have another background: {some(self.on_other_background)}"
            )
        if capped := [item["id"] for item in scores.items if item.get("psnr") == self.rules.psnr_cap]:
            scores.notes.append(
                f"psnr counts as {self.rules.psnr_cap:g} dB for {len(capped)} of {scores.n} pictures, "
                f"which equal the truth or nearly so: {some(capped, 1)}"
            )
        for name in self.names:
            if scores.n < (enough := METRICS[name].enough_samples or 0):
                scores.notes.append(
                    f"{name} is from {scores.n} samples, too few: compare it at equal counts only, or use {enough:,}"
                )
        scores.average(self.names)
        scores.curves = {name: (total / scores.n).tolist() for name, total in self.curves.items()}


def _stream(batches: Iterable[list[_Truth]], methods: list[_Method], rules: ImageRules, names: list[str]) -> None:
    backbones = [name.removeprefix("lpips_") for name in names if name.startswith("lpips_")]
    networks = sorted({NETWORKS[name] for name in names if name in NETWORKS})
    if backbones:
        from viewbench.eval.images.perceptual import Lpips
    if networks:
        from viewbench.eval.images.distribution import Features, frechet, kernel_distance
    with ExitStack() as stack:
        features = {(network, owner): Features() for network in networks for owner in (None, *methods)}
        for each in features.values():
            stack.callback(each.close)
        for batch in batches:
            truths = np.stack([truth.rgb for truth in batch])
            masks = None if batch[0].mask is None else np.array([truth.mask for truth in batch])
            distances = {net: Lpips(net, rules.lpips_input == "signed", truths, masks) for net in backbones}
            for method in (None, *methods):
                pictures = truths if method is None else np.stack([method.add(truth) for truth in batch])
                for network in networks:
                    features[network, method].add_pictures(network, to_bytes(pictures))
                if method is not None:
                    for backbone, distance in distances.items():
                        for item, value in zip(method.scores.items[-len(batch) :], distance(pictures), strict=True):
                            item[f"lpips_{backbone}"] = float(value)
        for name in filter(NETWORKS.__contains__, names):
            measure = kernel_distance if name.startswith("kid") else frechet
            for method in methods:
                method.scores.metrics[name] = measure(features[NETWORKS[name], method], features[NETWORKS[name], None])


def score_image_methods(
    predictions: Mapping[str, Source | Prediction],
    truth: Source,
    *,
    masks: Source | None = None,
    metrics: Iterable[str] | str | None = None,
    protocol: str = protocols.DEFAULT,
) -> dict[str, Scores]:
    """Score several methods against one truth. A method without uncertainty maps gets no uncertainty metrics."""
    label, rules = protocols.image_rules(protocol)
    given = {name: each if isinstance(each, Prediction) else Prediction(each) for name, each in predictions.items()}
    any_maps = any(each.uncertainty is not None for each in given.values())
    names = choose((*rules.metrics, *OF_MAPS * any_maps) if metrics is None else metrics, IMAGE_METRICS)
    if not any_maps and (needy := [name for name in names if name in OF_MAPS]):
        raise ViewbenchError(f"{needy[0]} needs uncertainty maps: pass --uncertainty")
    truths = files_of(truth, SUFFIXES)
    if len(truths) < 2 and (needy := [name for name in names if name in NETWORKS]):
        raise ViewbenchError(f"{needy[0]} compares sets of pictures, and there is only one: {some(truths)}")
    mask_files = {} if masks is None else match(masks, truths, SUFFIXES, "mask", [])
    label += "+masked" * bool(mask_files)
    methods = {name: _Method(each, truths, label, rules, names, metrics is not None) for name, each in given.items()}
    _stream(_batches(truths, mask_files, rules, set(names)), list(methods.values()), rules, names)
    for method in methods.values():
        method.finish()
        method.scores.metrics = {name: method.scores.metrics[name] for name in names if name in method.scores.metrics}
    return {name: method.scores for name, method in methods.items()}


def score_images(
    pred: Source,
    truth: Source,
    *,
    uncertainty: Source | None = None,
    masks: Source | None = None,
    metrics: Iterable[str] | str | None = None,
    protocol: str = protocols.DEFAULT,
) -> Scores:
    """Score the pictures of `pred` against those of `truth` that have the same ids."""
    predictions = {"": Prediction(pred, uncertainty)}
    return score_image_methods(predictions, truth, masks=masks, metrics=metrics, protocol=protocol)[""]
