import re
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np
import pytest
import torch
from helpers import REPOSITORY

from viewbench.datasets.signals.samples import Samples, TrainingSignals, grid_of
from viewbench.models.fields.settings import WITHOUT_CODE, Backbone, Extent, Injection
from viewbench.trainers.fields import Method, Prior, train_prior
from viewbench.trainers.fields.adapting import each_with_own, errors
from viewbench.trainers.fields.baselines import Examples, interpolate
from viewbench.trainers.harness import Run

RUN = Run(show_progress=False)
CODED = [*product(("encoder", "auto-decoder", "hybrid"), get_args(Extent), get_args(Injection))]
WAYS = [
    dict(zip(("finder", "extent", "injection"), each, strict=False))
    for each in (*CODED, *zip(WITHOUT_CODE, strict=True))
]
TINY = {"width": 16, "depth": 2, "grid": 6, "levels": 2, "table_bits": 5, "code_size": 16, "cells": 2, "hyper_width": 3}


def slopes(count, dimensions=2, seed=0):
    """A family with few degrees of freedom: a tilted plane over a fixed ripple."""
    random, grid = np.random.default_rng(seed), grid_of(*[12 if dimensions == 2 else 4] * dimensions)
    points = np.array([random.permutation(grid) for _ in range(count)])
    values = points @ random.uniform(-0.35, 0.35, (count, dimensions, 1)) + 0.3 * np.sin(5 * points[..., :1])
    return Samples(points, values.astype(np.float32))


def signals_of(samples, observed=8):
    return TrainingSignals(samples, [replace(samples, count=observed)])


def tensors(samples, count=None, device="cpu"):
    return [torch.from_numpy(each[:, :count].copy()).to(device) for each in (samples.points, samples.values)]


@pytest.mark.parametrize(
    ("backbone", "dimensions"), [each for each in product(get_args(Backbone), (2, 3)) if each != ("triplane", 2)]
)
def test_every_valid_combination_takes_a_training_step_and_completes(backbone, dimensions, device):
    samples, run = slopes(3, dimensions), replace(RUN, accelerator=device)
    for way in WAYS:
        method = Method(backbone=backbone, steps=2, batch=2, points=16, inner_steps=1, test_steps=2, **TINY, **way)
        with run.reproducibly():
            before = Prior(method, dimensions, 1).field.state_dict()
        prior = train_prior(method, signals_of(samples), run)
        still = [name for name, each in prior.field.named_parameters() if each.cpu().equal(before[name])]
        assert len(still) == (len([*prior.field.parameters()]) if way["finder"] == "scratch" else 0), (way, still)
        points, values = tensors(samples, 8, device)
        found = prior.complete(points, values, points[0])
        assert (found.shape, bool(found.isfinite().all()), found[0].equal(found[1])) == ((3, 8, 1), True, False), way


@pytest.mark.parametrize("backbone", ["siren", "positional", "hash", "dense"])
def test_meta_gradients_match_finite_differences(backbone):
    torch.manual_seed(0)
    prior = Prior(
        Method(finder="maml", backbone=backbone, omega=3, inner_steps=2, inner_rate=0.3, **TINY), 2, 1
    ).double()
    points, values = (each.double() for each in tensors(slopes(2), 20))

    def loss():
        return errors(each_with_own(prior.field, prior.descend(points[:, :8], values[:, :8]), points), values).mean()

    for weight, gradient in zip(prior.parameters(), torch.autograd.grad(loss(), [*prior.parameters()]), strict=True):
        way, ends = torch.randn_like(weight), []
        for step in (1e-7, -2e-7, 1e-7):
            weight.data += step * way
            ends.append(loss().item())
        assert (gradient * way).sum().item() == pytest.approx((ends[0] - ends[1]) / 2e-7, rel=1e-4, abs=1e-8)


def method_of(finder, **more):
    code = {} if finder in WITHOUT_CODE else {"extent": "global", "injection": "film"}
    return Method(finder=finder, width=32, code_size=16, batch=8, points=48, **code | more)


@pytest.mark.parametrize("finder", ["auto-decoder", "hybrid", *WITHOUT_CODE])
def test_items_that_are_optimised_together_get_what_each_would_alone(finder):
    torch.manual_seed(0)
    prior, (points, values) = (
        Prior(method_of(finder, test_steps=8), 2, 1).double(),
        (each.double() for each in tensors(slopes(4), 20)),
    )
    alone = torch.cat([prior.complete(p[None], v[None], points[0]) for p, v in zip(points, values, strict=True)])
    torch.testing.assert_close(prior.complete(points, values, points[0]), alone, atol=1e-6, rtol=0)


@pytest.mark.parametrize("finder", ["encoder", "auto-decoder", "hybrid", "maml", "reptile"])
def test_a_prior_beats_the_mean_and_fitting_from_scratch_on_unseen_items(finder):
    train, test, grid = slopes(200), slopes(16, seed=1), torch.from_numpy(grid_of(12, 12))
    order = np.lexsort(test.points.transpose(2, 0, 1)[::-1])
    truth = torch.from_numpy(np.take_along_axis(test.values, order[..., None], 1))
    more = {"inner_rate": 0.003, "test_rate": 0.003} if finder == "reptile" else {}
    ours, scratch = (
        errors(train_prior(method, signals_of(train), RUN).complete(*tensors(test, 8), grid), truth).mean()
        for method in (method_of(finder, steps=200, **more), method_of("scratch", test_steps=100))
    )
    assert ours < 0.7 * min(scratch, truth.var(0).mean())


def test_a_stopped_training_goes_on_to_the_same_weights_and_is_saved_whole(tmp_path):
    method, signals = method_of("auto-decoder", steps=10), signals_of(slopes(20))

    def stop(step, _):
        if step == 6:
            raise InterruptedError

    run = replace(RUN, checkpoint=tmp_path / "checkpoint.pt", checkpoint_seconds=0)
    with pytest.raises(InterruptedError):
        train_prior(method, signals, replace(run, log=stop))
    train_prior(method, signals, run).save(tmp_path / "field.safetensors")
    loaded = Prior.load(tmp_path / "field.safetensors")
    assert loaded.method == method
    torch.testing.assert_close(loaded.state_dict(), train_prior(method, signals, RUN).state_dict(), atol=0, rtol=0)


def test_the_baselines_on_a_family_that_they_can_know():
    random, grid = np.random.default_rng(0), grid_of(12, 12)
    grids = (grid @ random.uniform(-0.5, 0.5, (60, 2, 1))).reshape(60, 12, 12, 1).astype(np.float32)
    picks, examples = random.permutation(144)[:60], Examples(grids[:50], 2)
    seen = Samples(np.array([grid[picks]] * 12), grids[48:].reshape(12, 144, 1)[:, picks])
    np.testing.assert_allclose(examples.pca(seen), grids[48:], atol=0.02)
    np.testing.assert_array_equal(examples.nearest(seen)[:2], grids[48:50])
    np.testing.assert_allclose(examples.mean(seen)[3], grids[:50].mean(0))
    np.testing.assert_allclose(interpolate(seen, grid)[:, picks], seen.values, atol=1e-3)


def test_the_documented_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/fields.md").read_text(), re.DOTALL)[0], names := {})
    assert names["completed"].shape == (4, 256, 1)
