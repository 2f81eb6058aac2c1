import numpy as np
import pytest
import torch
import torchvision
from helpers import folder_of, noisy, photo, plain_lpips
from scipy.linalg import sqrtm
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import file_digest
from viewbench.core.images import resize
from viewbench.eval import score_image_methods, score_images
from viewbench.eval.images import distribution, perceptual
from viewbench.eval.images.weights import WEIGHTS, TorchWeights


def spooled(rows):
    features = distribution.Features()
    for part in np.array_split(rows, 3):
        features.add(part)
    return features


def frechet_by_sqrtm(first, second):
    a, b = np.cov(first.T), np.cov(second.T)
    return np.square(first.mean(0) - second.mean(0)).sum() + np.trace(a + b - 2 * sqrtm(a @ b).real)


@pytest.mark.parametrize("count", [8, 1200])
def test_the_frechet_distance_matches_a_matrix_square_root(count):
    random = np.random.default_rng(0)
    first, second = (random.normal(size=(count, 20)) @ random.normal(size=(20, 20)) + shift for shift in (0, 1))
    assert distribution.frechet(spooled(first), spooled(second)) == pytest.approx(
        frechet_by_sqrtm(first, second), rel=1e-5
    )
    assert distribution.frechet(spooled(first), spooled(first)) == pytest.approx(0, abs=1e-8)


def test_kid_matches_its_definition():
    x, y = np.random.default_rng(0).normal(size=(2, 12, 5)) + np.array([0, 1])[:, None, None]
    within = sum((v[i] @ v[j] / 5 + 1) ** 3 for v in (x, y) for i in range(12) for j in range(12) if i != j) / (12 * 11)
    expected = within - 2 * ((x @ y.T / 5 + 1) ** 3).mean()
    assert distribution.kernel_distance(spooled(x), spooled(y)) == pytest.approx(expected, rel=1e-5)


@pytest.fixture
def sets(tmp_path):
    truths = {str(index): photo(index) for index in range(3)}
    levels = {"truth": 0, "near": 0.01, "far": 0.4}
    return {
        name: folder_of(tmp_path / name, {k: noisy(p, level) for k, p in truths.items()})
        for name, level in levels.items()
    }


def test_distances_on_real_weights_grow_with_noise_and_show_their_count(sets):
    scores = score_image_methods(sets, sets["truth"], metrics="fid_torchvision,fd_dinov2,kid_torchvision")
    for name in ("fid_torchvision", "fd_dinov2"):
        assert scores["truth"].metrics[name] < 1e-6 < scores["near"].metrics[name] < scores["far"].metrics[name]
    assert scores["near"].metrics["kid_torchvision"] < scores["far"].metrics["kid_torchvision"]
    printed = scores["far"].to_json()["metrics"]
    assert (printed["fd_dinov2_samples"], printed["fd_dinov2_too_few"]) == (3, True)


def test_the_torchvision_features_are_those_of_torchvisions_own_network():
    network = torchvision.models.inception_v3(transform_input=True, aux_logits=False, init_weights=False).eval()
    network.load_state_dict(WEIGHTS["torchvision"].load())
    network.fc = torch.nn.Identity()
    picture = torch.from_numpy(resize(photo(0), 299, 299)).permute(2, 0, 1)[None] / 255
    with torch.inference_mode():
        expected = network(
            torchvision.transforms.functional.normalize(picture, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        )
        torch.testing.assert_close(
            distribution.extractor("torchvision")(photo(0)[None]), expected, atol=1e-3, rtol=1e-3
        )


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a random checkpoint in the place of a pretrained one."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))

    def put(name, state):
        (path := tmp_path / f"hub/checkpoints/{name}.pth").parent.mkdir(parents=True, exist_ok=True)
        torch.save(state, path)
        monkeypatch.setitem(
            WEIGHTS, name, TorchWeights((tmp_path / f"absent/{name}.pth").as_uri(), file_digest(path)[:8])
        )
        return path

    yield put
    distribution.extractor.cache_clear()
    perceptual.network.cache_clear()


def test_the_original_fid_matches_torchmetrics_on_a_checkpoint_of_its_layout(sets, install, monkeypatch):
    from torchmetrics.image.fid import FrechetInceptionDistance

    torch.manual_seed(0)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "load", lambda *_, **__: {})
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        blank = FeatureExtractorInceptionV3("blank", ["2048"], "unread")
    for module in blank.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
    path = install("original", blank.state_dict())
    reference = FrechetInceptionDistance(feature_extractor_weights_path=str(path), antialias=False)
    for level, real in ((0, True), (0.4, False)):
        reference.update(
            torch.from_numpy(np.stack([noisy(photo(k), level) for k in range(3)])).permute(0, 3, 1, 2), real
        )
    assert score_images(sets["far"], sets["truth"], metrics="fid").metrics["fid"] == pytest.approx(
        reference.compute().item(), rel=1e-3
    )


def test_lpips_alex_matches_the_package_on_a_checkpoint_of_its_layout(sets, install):

    reference = plain_lpips("alex")
    install("alex", {f"features.{name.partition('.')[2]}": value for name, value in reference.net.state_dict().items()})
    tensors = (torch.from_numpy(each).permute(2, 0, 1)[None] / 255 for each in (noisy(photo(0), 0.4), photo(0)))
    scores = score_images(sets["far"], sets["truth"], protocol="sgs")
    assert scores.items[0]["lpips_alex"] == pytest.approx(reference(*tensors).item(), abs=1e-6)


def test_missing_or_changed_weights_are_an_error(sets, install):
    path = install("original", {})
    path.write_bytes(b"something else")
    with pytest.raises(ViewbenchError, match="is damaged"):
        score_images(sets["far"], sets["truth"], metrics="fid")
    path.unlink()
    with pytest.raises(ViewbenchError, match="cannot be downloaded"):
        score_images(sets["far"], sets["truth"], metrics="kid")
