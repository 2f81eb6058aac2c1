import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import cast_views, chiral

from viewbench.datasets.packed import PackedViews
from viewbench.datasets.sixview import COLOUR, NORMALS, SixViews
from viewbench.geometry.cameras import VIEWS
from viewbench.models.multiview import MultiViewModel, labels
from viewbench.models.settings import MultiViewSettings, SamplingSettings
from viewbench.trainers.fit_settings import MultiViewTraining, StageSettings
from viewbench.trainers.harness import Run
from viewbench.trainers.multiview import Examples, train_stage
from viewbench.trainers.muon import orthogonalise

SETTINGS = MultiViewSettings(resolution=16, fold=3, widths=(32, 32), attention=(False, True), token_width=8)
TRAINING = MultiViewTraining(warmup_steps=10, ema_decay=0.9, betas=(0.9, 0.99), mirror=False, swap_colours=False)
RUN = Run(show_progress=False)
COLOURS = [(0.9, 0.1, 0.1), (0.1, 0.6, 0.1)]
DATA = PackedViews(["a", "b"], np.stack([cast_views(chiral(), 16, colour).pixels for colour in COLOURS]))


def schedule(steps):
    return StageSettings(steps=steps, batch=2, learning_rate=5e-3, final_rate_share=0.1)


def fresh():
    torch.manual_seed(0)
    return MultiViewModel(SETTINGS)


def generate(model, item=0, **switches):
    front = torch.from_numpy(SixViews(DATA.pixels[item]).over_white()[COLOUR, 0])
    return model.generate(front, SamplingSettings(steps=4), torch.Generator().manual_seed(0), **switches).numpy()


@pytest.fixture(scope="module")
def stage_two():
    train_stage(model := fresh(), DATA, "multiview", schedule(30), TRAINING, RUN)
    train_stage(model, DATA, "switcher", schedule(400), TRAINING, RUN)
    return model


@pytest.mark.parametrize("item", [0, 1])
@pytest.mark.parametrize("order", [((0, 1), range(6)), ((1, 0), (3, 5, 4, 0, 2, 1))])
def test_each_picture_shows_the_object_view_and_domain_that_were_asked_for(stage_two, item, order):
    domains, views = order
    made = generate(stage_two, item, domains=domains, views=[VIEWS[view] for view in views])
    truths = np.stack([SixViews(pixels).over_white() for pixels in DATA.pixels])
    for (row, column), _ in np.ndenumerate(made[..., 0, 0, 0]):
        errors = np.square(truths - made[row, column]).mean((3, 4, 5))
        nearest = np.unravel_index(errors.argmin(), errors.shape)
        assert nearest[1:] == (domains[row], views[column])
        assert nearest[0] == item or domains[row] == NORMALS  # the two objects differ in colour alone


def test_stage_three_at_step_zero_is_stage_two(stage_two):
    train_stage(model := copy.deepcopy(stage_two), DATA, "cross_domain", schedule(0), TRAINING, RUN)
    assert model.cross_domain
    assert np.array_equal(generate(model), generate(stage_two))


def test_stage_three_trains_the_cross_domain_attention_alone(stage_two, tmp_path):
    train_stage(model := copy.deepcopy(stage_two), DATA, "cross_domain", schedule(5), TRAINING, RUN)
    model.save(tmp_path / "model")
    before, after = stage_two.state_dict(), MultiViewModel.load(tmp_path / "model").state_dict()
    assert all(torch.equal(after[name], value) for name, value in before.items())
    assert all("joint_mid" in name for name in after.keys() - before.keys())
    assert not np.array_equal(generate(model), generate(stage_two))


@pytest.mark.parametrize("cross_domain", [False, True])
def test_attention_joins_views_then_domains_and_never_objects(cross_domain):
    model = fresh()
    if cross_domain:
        model.add_cross_domain_attention()
        for block in model.blocks:
            torch.nn.init.normal_(block.attn_joint_mid.to_out[0].weight)
    noisy, source = torch.randn(2, 2, 6, 27, 4, 4, requires_grad=True), torch.randn(2, 27, 4, 4)
    output = model(noisy, torch.tensor([5, 5]), source, labels([0, 1]).expand(2, -1, -1, -1), torch.ones(2, 2))
    reach = torch.autograd.grad(output[0, 0, 2].sum(), noisy)[0].flatten(3).abs().sum(-1) > 0
    assert reach.tolist() == [[[True] * 6, [cross_domain] * 6], [[False] * 6] * 2]


@pytest.mark.parametrize(("task", "sources"), [("multiview", (NORMALS, COLOUR)), ("switcher", (COLOUR, COLOUR))])
def test_the_first_stage_stays_in_its_domain_and_the_second_starts_from_colour(task, sources):
    one, model = PackedViews(["a"], DATA.pixels[:1]), fresh()
    fronts = model.codec.encode(torch.from_numpy(SixViews(one.pixels[0]).over_white()[:, 0]))
    for domain, source in enumerate(sources):
        example = Examples(one, model, task, TRAINING, RUN)(domain)
        assert torch.equal(example["source"], fronts[source])
        assert torch.equal(example["clean"][0, 0], fronts[domain])
        assert torch.equal(example["label"], labels([None if task == "multiview" else domain]))


@pytest.mark.parametrize("optimiser", ["muon", "adamw"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, optimiser):
    training, steps = TRAINING.model_copy(update={"optimiser": optimiser}), []
    saving = replace(RUN, checkpoint=tmp_path / "state.pt", checkpoint_seconds=0)

    def fail(step, _losses):
        if step == 4:
            raise InterruptedError

    train_stage(whole := fresh(), DATA, "switcher", schedule(7), training, RUN)
    with pytest.raises(InterruptedError):
        train_stage(fresh(), DATA, "switcher", schedule(7), training, replace(saving, log=fail))
    train_stage(
        resumed := fresh(),
        DATA,
        "switcher",
        schedule(7),
        training,
        replace(saving, log=lambda step, _: steps.append(step)),
    )
    assert steps == [4, 5, 6, 7]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("shape", [(40, 100), (100, 40)])
def test_muons_step_is_near_the_polar_factor(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalise(matrices) @ right.mT
    torch.testing.assert_close(core, torch.eye(40).expand_as(core), atol=0.35, rtol=0)
    assert (core - core.diagonal(dim1=1, dim2=2).diag_embed()).abs().max() < 1e-3
