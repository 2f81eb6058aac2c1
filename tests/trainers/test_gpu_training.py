"""Training on CUDA, beside the same steps on the CPU."""

import numpy as np
import pytest
import torch
from helpers import cast_views, chiral, packed
from shapes import chamfer

from viewbench.models.multiview.generation import Generator
from viewbench.models.multiview.loading import new_model
from viewbench.models.settings import MultiViewSettings, Pretrained, SamplingSettings
from viewbench.trainers.fit_settings import MultiViewTraining, StageSettings, TrainingPictures
from viewbench.trainers.fusion.neus import fuse
from viewbench.trainers.fusion.settings import NeusSettings
from viewbench.trainers.harness import Run
from viewbench.trainers.multiview.pictures import FoldedPictures
from viewbench.trainers.multiview.stages import train_stage

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SETTINGS = MultiViewSettings(resolution=16, fold=3, widths=(32, 32), attention=(False, True), token_width=8)


def three_stages(accelerator, folder, **options):
    losses, views, training = [], cast_views(chiral(), 16), MultiViewTraining(**options)
    run = Run(accelerator=accelerator, show_progress=False, log=lambda _, values: losses.append(values["loss"]))
    with run.reproducibly():
        model = new_model(SETTINGS, Pretrained())
    pictures = FoldedPictures(packed([views]), True, model.codec, TrainingPictures(), training)
    for name in ("multiview", "switcher", "cross_domain"):
        train_stage(model, pictures, name, StageSettings(steps=10, batch=2, learning_rate=2e-3), training, run)
    model.save(folder)
    generate = Generator.load(str(folder), device=accelerator)
    return losses, generate(views.pixels[1, 0], "orthographic", None, SamplingSettings(eta=1), run.generator())


@pytest.mark.parametrize("optimiser", ["muon", "adamw"])
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_the_three_stages_and_sampling_follow_the_cpu(tmp_path, precision, optimiser):
    expected = three_stages("cpu", tmp_path / "cpu", optimiser=optimiser)
    found = three_stages("cuda", tmp_path / "cuda", optimiser=optimiser, precision=precision)
    np.testing.assert_allclose(found[0], expected[0], rtol=0.1)
    assert np.abs(found[1].over_white() - expected[1].over_white()).mean() < 0.02


def test_neus_fusion_finds_the_shape():
    mesh = fuse(cast_views(chiral(), 64), NeusSettings(steps=300, grid=64), Run(accelerator="cuda"))
    assert chamfer(mesh, chiral()) < 0.014
