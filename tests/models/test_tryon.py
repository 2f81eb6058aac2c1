import numpy as np
import pytest
import torch
from helpers import REPOSITORY

from viewbench.core.seeds import rng
from viewbench.core.settings import read_yaml
from viewbench.datasets.tryon.figures import Person, Pose, draw
from viewbench.datasets.tryon.garments import make_garment
from viewbench.datasets.tryon.keypoints import AT_REST
from viewbench.datasets.tryon.preprocessing import Pair, prepare
from viewbench.eval.images import retrieval
from viewbench.models.tryon.blocks import Context, CrossAttention, SelfAttention
from viewbench.models.tryon.cascade import Cascade, Sampling
from viewbench.models.tryon.poses import pose_maps
from viewbench.models.tryon.settings import PARTS, StageShape
from viewbench.models.tryon.stage import Role, TryOnStage, _networks, of_equal_size, parameter_count
from viewbench.pipelines.commands.init import apply_preset
from viewbench.trainers.tryon.baselines import mean_colour, paste, thin_plate

METHODS = "parallel-unet", "concatenation", "two-networks", "no-pixel-attention"


def shape_of(preset, part):
    apply_preset(params := read_yaml(REPOSITORY / "params.yaml"), preset)
    return StageShape(**params["tryon"][part]["shape"])


def pair(seed, size=32):
    garment, old = (make_garment(rng(seed, name), size) for name in ("new", "old"))
    person, other = ((Person.drawn(rng(seed, name)), Pose.drawn(rng(seed, name))) for name in ("person", "other"))
    return prepare(draw(*person, old, size), draw(*other, garment, size), draw(*person, garment, size), size)


def random_cascade(method, device="cpu", **sampling):
    torch.manual_seed(0)
    stages = {part: TryOnStage(method, part, shape_of("smoke", part), 8 << k) for k, part in enumerate(PARTS)}
    for stage in stages.values():
        for weight in stage.to(device).parameters():
            weight.data += 0.02 * torch.randn_like(weight)
    return Cascade(stages, dict.fromkeys(PARTS, Sampling(steps=2, **sampling)), torch.device(device))


@pytest.mark.parametrize(("part", "published"), [("base", 1.13e9), ("super", 1.06e9)])
def test_the_paper_preset_is_near_the_published_size(part, published):
    assert parameter_count("parallel-unet", part, shape_of("paper", part)) == pytest.approx(published, rel=0.1)


def test_the_garment_unet_stops_early_and_the_last_stage_has_no_attention():
    with torch.device("meta"):
        base, second, last = (_networks("parallel-unet", part, shape_of("paper", part))[0] for part in PARTS)
    assert [[len(level) for level in each.garment.up.values()] for each in (base, second)] == [[7, 6], [7]]
    counts = [sum(isinstance(m, CrossAttention) for m in each.modules()) for each in (base, second, base.garment)]
    assert counts == [2 * (6 + 7), 2 * 7, 0]
    assert not any(isinstance(each, CrossAttention | SelfAttention) for each in last.modules())


@pytest.mark.parametrize("method", METHODS[1:])
def test_ablations_are_of_equal_size(method):
    shape = shape_of("quick", "base")
    own = parameter_count(method, "base", of_equal_size(method, "base", shape))
    assert own == pytest.approx(parameter_count("parallel-unet", "base", shape), rel=0.05)


def test_cross_attention_is_the_plain_formula_and_starts_on_like_places_of_the_body():
    torch.manual_seed(0)
    layer, (person, garment) = CrossAttention(16, 48, True), torch.randn(2, 1, 16, 16, 16)
    poses = torch.from_numpy(np.stack([AT_REST, AT_REST + AT_REST[:, 2:] * np.float32([3 / 16, 0, 0])]))
    context = Context(torch.empty(0), None, garment, pose_maps(poses, 16).split(1))
    weights = layer.weights(person, context)[0]
    expected = person + layer.out(weights @ layer.value(garment[0].flatten(1).T)).T.view(person.shape)
    assert torch.allclose(layer(person, context), expected, atol=1e-5)
    looked = weights.argmax(1).view(16, 16)[6:11, 7:9] - torch.arange(256).view(16, 16)[6:11, 7:9]
    assert looked.mode(0).values.mode().values == 3


def test_augmentation_keeps_the_variance_and_level_zero_changes_nothing():
    stage = TryOnStage("parallel-unet", "final", shape_of("smoke", "final").model_copy(update={"augmentation": 10}), 32)
    clean, noise = torch.randn(2, 2, 3, 64, 64)
    levels = torch.tensor([[0.0], [0.3]])
    noised = stage.augment(Role("truth", ("a",)), {"a": clean}, {"a": noise}, torch.empty(0), levels).pictures["a"]
    assert torch.equal(noised[0], clean[0])
    assert [noised[1].var(), (noised[1] * clean[1]).mean()] == pytest.approx([1, np.exp(-0.45)], abs=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_batched_guidance_equals_the_plain_loop_and_a_result_is_its_pairs_own(method, device):
    cascade, pairs = random_cascade(method, device, guidance=2, level=0.3, eta=1), {str(k): pair(k) for k in range(3)}
    results = cascade(pairs, 0).astype(int)
    assert np.abs(results - cascade(pairs, 0, plain=True)).max() <= 1 + (device == "cuda")
    assert np.abs(results[2:] - cascade({"2": pairs["2"]}, 0)).max() <= 1 + (device == "cuda")
    assert (cascade.correspondences(pairs, 0) is None) == (method == "concatenation")


@pytest.mark.parametrize("method", METHODS)
def test_a_result_depends_on_its_conditions_and_not_on_the_answer(method):
    cascade, own, other = random_cascade(method), pair(0), pair(1)
    result = cascade({"a": own}, 0)
    for name in own.pictures:
        changed = cascade({"a": Pair(own.pictures | {name: other.pictures[name]}, own.poses)}, 0)
        assert np.array_equal(changed, result) == (name not in ("agnostic", "garment"))
    for poses in ([own.poses[0], other.poses[1]], [other.poses[0], own.poses[1]]):
        assert not np.array_equal(cascade({"a": Pair(own.pictures, np.stack(poses))}, 0), result)


def test_the_spline_undoes_a_shift_and_a_pose_with_no_joints_gives_the_paste():
    own, source = pair(3, 96), pair(3, 96)
    moved = {name: np.roll(own.pictures[name], (5, -7), (0, 1)) for name in ("garment", "garment_mask")}
    still, pose = Pair(own.pictures, source.poses[[1, 1]]), source.poses[1]
    shifted = Pair(own.pictures | moved, np.stack([pose, pose + pose[:, 2:] * (-7 / 96, 5 / 96, 0)]))
    assert np.abs(thin_plate(shifted) - paste(still).astype(int)).max() <= 1
    assert np.array_equal(thin_plate(blank := Pair(own.pictures, 0 * own.poses)), paste(blank))
    inside, kept = own.pictures["garment_mask"] == 255, own.pictures["agnostic_mask"] == 255
    x, y = (96 * own.poses[0, [2, 5, 8, 11], :2].mean(0)).astype(int)
    assert mean_colour(own)[y - 3, x] == pytest.approx(own.pictures["garment"][inside].mean(0), abs=2)
    assert np.array_equal(mean_colour(own)[kept], own.pictures["person"][kept])


def test_the_truth_is_retrieved_among_fifty_and_the_old_garment_is_not():
    pairs = [pair(seed, 64).pictures for seed in range(50)]
    found = {
        name: [retrieval.signature(each[name], each[f"{name}_mask"] > 127) for each in pairs]
        for name in ("garment", "truth", "person")
    }

    def accuracy(name):
        garments = found["garment"]
        return np.mean(
            [retrieval.is_retrieved(each, garments[k:] + garments[:k]) for k, each in enumerate(found[name])]
        )

    assert accuracy("truth") > 0.9 > 0.1 > accuracy("person")
    assert len(retrieval.candidates("7", dict.fromkeys(map(str, range(200))))) == 50
