import copy
import os
import signal
from dataclasses import replace

import numpy as np
import plain_wonder3d as plain
import pytest
import torch
from helpers import cast_views, chiral, packed

from viewbench.core.images import composite
from viewbench.datasets.packed import Rows
from viewbench.datasets.sixview import COLOUR, NORMALS
from viewbench.geometry.cameras import VIEWS
from viewbench.models.codec import PixelCodec
from viewbench.models.multiview.labels import labels
from viewbench.models.multiview.loading import load_model, new_model
from viewbench.models.multiview.model import predict
from viewbench.models.settings import MultiViewSettings, Pretrained, SamplingSettings
from viewbench.trainers.fit_settings import MultiViewTraining, StageSettings, TrainingPictures, TrainingStages
from viewbench.trainers.harness import Run
from viewbench.trainers.multiview.ablations import SHARED, plan
from viewbench.trainers.multiview.pictures import EncodedPictures, FoldedPictures, encode_part
from viewbench.trainers.multiview.stages import Examples, loss, train_stage
from viewbench.trainers.muon import orthogonalise

SETTINGS = MultiViewSettings(resolution=16, fold=3, widths=(32, 32), attention=(False, True), token_width=8)
TRAINING = MultiViewTraining(warmup_steps=10, ema_decay=0.9, betas=(0.9, 0.99), mirror=False, swap_colours=False)
RUN = Run(show_progress=False)
COLOURS = [(0.9, 0.1, 0.1), (0.1, 0.6, 0.1)]
OBJECTS = [cast_views(chiral(), 16, colour) for colour in COLOURS]


def pictures(objects, masks=False):
    return FoldedPictures(packed(objects), True, PixelCodec(2, 3), TrainingPictures(masks=masks), TRAINING)


DATA = pictures(OBJECTS)


def schedule(steps):
    return StageSettings(steps=steps, batch=2, learning_rate=5e-3, final_rate_share=0.1)


def fresh(settings=SETTINGS, **options):
    torch.manual_seed(0)
    return new_model(settings, Pretrained(), **options)


def generate(model, item=0, **switches):
    front = torch.from_numpy(OBJECTS[item].over_white()[COLOUR, 0])
    return model(front, SamplingSettings(steps=4), torch.Generator().manual_seed(0), **switches).numpy()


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
    truths = np.stack([views.over_white() for views in OBJECTS])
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
    before, after = stage_two.unet.state_dict(), load_model(tmp_path / "model").unet.state_dict()
    assert all(torch.equal(after[name], value) for name, value in before.items())
    assert all("joint_mid" in name for name in after.keys() - before.keys())
    assert not np.array_equal(generate(model), generate(stage_two))


@pytest.mark.parametrize(("views", "domains"), [(True, False), (True, True), (False, True)])
def test_attention_joins_views_then_domains_and_never_objects(views, domains):
    model = fresh(multiview_attention=views)
    if domains:
        model.unet.add_cross_domain_attention()
        for block in model.unet.blocks:
            torch.nn.init.normal_(block.attn_joint_mid.to_out[0].weight)
    noisy, label = torch.randn(2, 2, 6, 27, 4, 4, requires_grad=True), labels(SETTINGS, [0, 1]).expand(2, -1, -1, -1)
    condition = {"source": torch.randn(2, 27, 4, 4), "label": label, "keep": torch.ones(2, 2)}
    output = predict(model.unet, model.diffusion, noisy, torch.full((2, 2), 5), condition)
    reach = torch.autograd.grad(output[0, 0, 2].sum(), noisy)[0].flatten(3).abs().sum(-1) > 0
    own = [views or view == 2 for view in range(6)]
    assert reach.tolist() == [[own, [domains and each for each in own]], [[False] * 6] * 2]


@pytest.mark.parametrize(("task", "sources"), [("multiview", (NORMALS, COLOUR, 2)), ("switcher", (COLOUR, COLOUR))])
def test_the_first_stage_stays_in_its_domain_and_the_second_starts_from_colour(task, sources):
    mask = np.repeat(1 - OBJECTS[0].masks[:1, ..., None], 3, -1)
    fronts = PixelCodec(2, 3).encode(torch.from_numpy(np.concatenate([OBJECTS[0].over_white()[:, 0], mask])))
    for domain, source in enumerate(sources):
        example = Examples(pictures(OBJECTS[:1], masks=True), SETTINGS, task, TRAINING, RUN)(domain)
        assert torch.equal(example["source"], fronts[source])
        assert torch.equal(example["clean"][0, 0], fronts[domain])
        assert torch.equal(example["label"], labels(SETTINGS, [None if task == "multiview" else domain]))


def test_conditions_are_dropped_at_the_published_rates():
    examples = Examples(DATA, SETTINGS, "switcher", TRAINING.model_copy(update={"condition_dropout": 0.1}), RUN)
    kept = [tuple(examples(position)["keep"].tolist()) for position in range(1500)]
    assert [kept.count(case) / 1500 for case in ((1, 0), (0, 0), (0, 1))] == pytest.approx([0.1] * 3, abs=0.025)


def test_the_camera_switcher_is_learned():
    objects = [OBJECTS[0], cast_views(chiral(), 16, COLOURS[0], "perspective")]
    objects[1].pixels[COLOUR, 0] = objects[0].pixels[COLOUR, 0]  # so that the label alone tells them apart
    model = fresh(SETTINGS.model_copy(update={"fill": 0.75}))
    train_stage(model, pictures(objects), "normals", schedule(120), TRAINING, RUN)
    for own, views in enumerate(objects):
        made = generate(model, camera=views.camera, domains=[None])[0]
        assert np.argmin([np.square(made - each.over_white()[NORMALS]).mean() for each in objects]) == own


def test_cached_latents_give_the_loss_and_gradients_of_the_plain_recipe(tmp_path):
    torch.manual_seed(0)
    unet, vae, encoder = (
        plain.make_unet(label_width=14, joint={"mid": "joint_mid"}),
        plain.make_vae(),
        plain.make_encoder(),
    )
    model = load_model(plain.write_checkpoint(tmp_path, unet, vae, encoder))
    data = packed([views := cast_views(chiral(), 32)])
    encode_part(data, range(1), False, TrainingPictures(backgrounds=(0.5,)), vae, encoder, tmp_path / "00000.npy")
    training = TRAINING.model_copy(update={"condition_dropout": 0, "shared_timestep": False})
    example = Examples(EncodedPictures(data, Rows(tmp_path)), model.settings, "unstaged", training, RUN)(0)
    assert example["timesteps"][0] != example["timesteps"][1]
    ours = loss(model.diffusion, model.unet, {name: value[None] for name, value in example.items()})

    targets = torch.from_numpy(composite(views.pixels, 0.5)).flatten(0, 1).movedim(3, 1)
    random = RUN.generator("unstaged", "noise", 0)
    noises = [torch.randn((12, 4, 8, 8), generator=random) for _ in range(2)]
    rows, timesteps = plain.label_rows([(1, 0), (0, 1)], 1, (0, 1)), example["timesteps"].repeat_interleave(6)
    theirs = plain.loss(
        unet, vae, encoder, plain.make_scheduler(), targets[[6] * 12], targets, rows, timesteps, *noises
    )
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-3)
    gradients = [torch.autograd.grad(a, b.conv_in.weight)[0] for a, b in ((ours, model.unet), (theirs, unet))]
    assert (gradients[0] - gradients[1]).norm() < 0.01 * gradients[1].norm()


@pytest.mark.parametrize(
    ("training", "accumulate", "tolerance"),
    [({}, 2, 0.02), ({"gradient_checkpointing": True}, 1, 1e-5), ({"precision": "bf16-mixed"}, 1, 0.5)],
)
def test_ways_to_save_memory_take_the_same_steps(training, accumulate, tolerance):
    def change(training, accumulate):
        stage, start = schedule(2).model_copy(update={"accumulate": accumulate}), fresh().unet.state_dict()
        train_stage(model := fresh(), DATA, "switcher", stage, TRAINING.model_copy(update=training), RUN)
        return torch.cat([(value - start[name]).flatten() for name, value in model.unet.state_dict().items()])

    usual = change({}, 1)
    assert (change(training, accumulate) - usual).norm() < tolerance * usual.norm()


@pytest.mark.parametrize("name", SHARED)
def test_each_ablation_takes_as_many_steps_as_the_full_model(name):
    stages = TrainingStages(multiview=schedule(100), switcher=schedule(20), cross_domain=schedule(3))
    own = [stage.steps for tasks in plan(name, stages).values() for _, stage in tasks]
    assert sum(own) + sum(getattr(stages, shared).steps for shared in SHARED[name]) == 123


def test_extra_channels_learn_both_domains_and_a_second_model_reads_the_normals(stage_two):
    train_stage(model := copy.deepcopy(stage_two), DATA, "channels", schedule(80), TRAINING, RUN)
    errors = np.square(generate(model)[:, None] - OBJECTS[0].over_white()).mean((2, 3, 4, 5))
    assert errors.argmin(1).tolist() == [NORMALS, COLOUR]
    train_stage(model := copy.deepcopy(stage_two), DATA, "colour", schedule(3), TRAINING, RUN)
    normals = torch.from_numpy(OBJECTS[0].over_white()[:1])
    assert not np.array_equal(*(generate(model, domains=[None], normals=each) for each in (normals, normals.flip(1))))


def test_sigterm_saves_a_checkpoint_and_exits_with_an_error(tmp_path):
    def log(step, _losses):
        if step == 2:
            os.kill(os.getpid(), signal.SIGTERM)

    run, handler = replace(RUN, checkpoint=tmp_path / "state.pt", log=log), signal.getsignal(signal.SIGTERM)
    loops = (
        lambda: train_stage(fresh(), DATA, "switcher", schedule(9), TRAINING, run),
        lambda: run.optimise(lambda _: {"loss": torch.ones(())}, 9, dict),
    )
    for loop in loops:
        run.checkpoint.unlink(missing_ok=True)
        with pytest.raises(SystemExit) as stop:
            loop()
        assert (stop.value.code, signal.getsignal(signal.SIGTERM)) == (143, handler)
        assert run.resume()["step"] in (2, 3)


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
    torch.testing.assert_close(resumed.unet.state_dict(), whole.unet.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("shape", [(40, 100), (100, 40)])
def test_muons_step_is_near_the_polar_factor(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalise(matrices) @ right.mT
    torch.testing.assert_close(core, torch.eye(40).expand_as(core), atol=0.35, rtol=0)
    assert (core - core.diagonal(dim1=1, dim2=2).diag_embed()).abs().max() < 1e-3
