"""Time splatting's training steps, each beside its baseline, and measure the memory of a million splats.

    python benchmarks/splat_speed.py CAPTURE SPLATS.ply

The splats are those that `viewbench splat CAPTURE` wrote.
"""

import resource
import sys
import time
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from viewbench.datasets.scenes.reading import read_scene
from viewbench.models.normals import unpack
from viewbench.models.splat_files import read_ply
from viewbench.trainers.harness import Run
from viewbench.trainers.splats.photometric import photometric
from viewbench.trainers.splats.plain import Plain
from viewbench.trainers.splats.settings import Densification, SplatSettings, Start, VariationalSettings
from viewbench.trainers.splats.stochastic import Stochastic, ause
from viewbench.trainers.splats.trainer import step, truth_of

RUN = Run(threads=2)


def compare(title, ours, other, runs):
    """The two take turns, after two turns to warm up."""
    seconds = np.zeros((runs + 2, 2))
    for run, side in np.ndindex(seconds.shape):
        start = time.perf_counter()
        (ours, other)[side](run)
        seconds[run, side] = time.perf_counter() - start
    a, b = np.median(seconds[2:], 0)
    print(f"{title}: {1e3 * a:.1f} ms beside {1e3 * b:.1f} ms, a ratio of {a / b:.2f}", flush=True)


def plain_step(scene, splats):
    """In the dearest phase: full size, all harmonics, and gathering the statistics for densification."""
    settings = SplatSettings(half_size_until=0, densify=Densification(rounds=0))
    objective = Plain(scene, settings, Start(), RUN)
    objective.adopt(splats.with_degree(3).to("cpu"))

    def rasterise(index):
        picture = objective.gaussians.render(objective.views[objective.view(index)].camera, 0)[0]
        torch.autograd.grad(picture, list(vars(objective.gaussians).values()), torch.ones_like(picture))

    compare(f"3DGS step and its rasterisation, {len(splats):,} splats", lambda k: step(objective, k), rasterise, 40)


def autograd_kl(mean, factor, prior_mean, whitener):
    """Several times as fast as `torch.distributions.kl_divergence`."""
    parts = factor, (mean - prior_mean)[..., None]
    factor, shift = (whitener @ part if whitener.ndim else whitener * part for part in parts)
    log_determinant = factor.diagonal(dim1=1, dim2=2).square().log().sum()
    return ((factor.square().sum() + shift.square().sum() - log_determinant) / len(mean) - mean.shape[1]) / 2


def sgs_step(scene, splats):
    """Beside the same step in plain torch, with our rasteriser and losses: eight renders, and an autograd KL."""
    settings, splats = VariationalSettings(), splats.with_degree(1)
    objective = Stochastic(splats, scene, SplatSettings(), settings, RUN)
    pairs = [(p.normals.mean, unpack(p.normals.factor, p.normals.mean.shape[1])) for p in objective.priors]
    whiteners = [torch.linalg.inv(pairs[0][1]), *[torch.tensor(1 / settings.prior_deviation)] * 2]
    blocks = [[value.clone().requires_grad_() for value in pair] for pair in pairs]
    shapes = {name: getattr(splats, name).clone().requires_grad_() for name in ("quats", "log_scales")}
    adam = torch.optim.Adam([*chain(*blocks), *shapes.values()], settings.rate, fused=True)

    def plainly(index):
        view, kl, draws = scene.train[objective.view(index)], 0, []
        for (mean, factor), (prior_mean, _), whitener in zip(blocks, pairs, whiteners, strict=True):
            factor = factor.tril()
            draws.append((mean[..., None] + factor @ torch.randn(*mean.shape, 8)).permute(2, 0, 1).contiguous())
            kl = kl + autograd_kl(mean, factor, prior_mean, whitener)
        drawn = [
            replace(splats, means=means, harmonics=colours.unflatten(1, (4, 3)), logits=logits.squeeze(1), **shapes)
            for means, colours, logits in zip(*draws, strict=True)
        ]
        pictures = torch.stack([each.render(view.camera, 0)[0] for each in drawn]).clamp(0, 1)
        picture, truth = pictures.mean(0), truth_of(view, 0, RUN.device)
        loss = (
            photometric(picture, truth, 0.2) + 1e-3 * kl + 5 * ause(picture, truth, pictures.detach().std(0).mean(-1))
        )
        adam.zero_grad()
        loss.backward()
        adam.step()

    compare(f"SGS step and a plain one, {len(splats):,} splats", lambda k: step(objective, k), plainly, 15)


def million(scene, splats):
    """Splats from splitting the given ones, photos enlarged to 1,600 pixels, and one round of densification."""
    views = [view.resized(1600, round(1600 * view.camera.height / view.camera.width)) for view in scene.train]
    growth = Densification(start=0, stop=0.01, rounds=1, max_splats=1_000_000)
    objective = Plain(replace(scene, train=views), SplatSettings(half_size_until=0, densify=growth), Start(), RUN)
    many = splats.with_degree(3)[torch.arange(1_000_000) * len(splats) // 1_000_000]
    many.means.add_((many.axes() @ torch.randn(len(many), 3, 1))[..., 0])
    many.log_scales.sub_(np.log(len(many) / len(splats)) / 2)
    objective.adopt(many)
    start = time.perf_counter()
    for index in range(30):
        step(objective, index)
    seconds, peak = (time.perf_counter() - start) / 30, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"{len(objective.gaussians):,} splats at 1,600 px: {seconds:.2f} s a step, {peak / 1e9:.1f} GB at the peak")


if __name__ == "__main__":
    capture, trained = read_scene(Path(sys.argv[1])), read_ply(Path(sys.argv[2]))
    with RUN.reproducibly():
        for some in (trained[::4], trained):
            plain_step(capture, some)
            sgs_step(capture, some.to("cpu"))
        million(capture, trained)
