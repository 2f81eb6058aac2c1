import json

import numpy as np
import pytest
import torch
from helpers import INRIA, folder_of, noisy, photo, plain_lpips, run, user_report
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import file_digest
from viewbench.core.images import to_bytes
from viewbench.eval import score_image_methods, score_images
from viewbench.eval.images.weights import WEIGHTS

TRUTH = {"a": photo(0), "sub/a": photo(1), "b": photo(2, 33, 64)}
PRED = {name: noisy(picture, 0.02 * (1 + index)) for index, (name, picture) in enumerate(TRUTH.items())}


@pytest.fixture
def pair(tmp_path):
    return folder_of(tmp_path / "pred", PRED), folder_of(tmp_path / "truth", TRUTH)


def test_psnr_and_ssim_match_scikit_image_picture_by_picture(pair):
    scores = score_images(*pair, metrics="psnr,ssim")
    for item in scores.items:
        truth, pred = TRUTH[item["id"]], PRED[item["id"]]
        ssim = structural_similarity(truth, pred, gaussian_weights=True, use_sample_covariance=False, channel_axis=-1)
        assert (item["psnr"], item["ssim"]) == pytest.approx((peak_signal_noise_ratio(truth, pred), ssim), abs=2e-5)
        assert item["pred_sha256"] == file_digest(pair[0] / f"{item['id']}.png")
    assert (scores.protocol, scores.n) == ("viewbench-v1", 3)
    assert scores.metrics["psnr"] == pytest.approx(np.mean([item["psnr"] for item in scores.items]))


@user_report("Lightning-AI/torchmetrics/issues/2718")
@pytest.mark.parametrize(
    ("protocol", "border"), [("inria-3dgs", "constant"), ("sgs", "mirror"), ("wonder3d", "mirror")]
)
def test_other_protocols_treat_ssims_border_and_range_in_their_own_way(tmp_path, protocol, border):
    truth, pred = TRUTH["a"] // 2, PRED["a"] // 2
    x, y = truth / 255, pred / 255
    span = max(np.ptp(x), np.ptp(y)) if protocol == "wonder3d" else 1
    mx, my, xx, yy, xy = (
        gaussian_filter(v, (1.5, 1.5, 0), mode=border, radius=(5, 5, 0)) for v in (x, y, x * x, y * y, x * y)
    )
    c1, c2 = (0.01 * span) ** 2, (0.03 * span) ** 2
    expected = (2 * mx * my + c1) * (2 * (xy - mx * my) + c2) / ((mx**2 + my**2 + c1) * (xx + yy - mx**2 - my**2 + c2))
    folder_of(tmp_path, {"p": pred, "t": truth})
    scores = score_images(tmp_path / "p.png", tmp_path / "t.png", metrics="ssim", protocol=protocol)
    assert scores.metrics["ssim"] == pytest.approx(expected.mean(), abs=2e-5)


@user_report(f"{INRIA}/1239")
def test_lpips_matches_the_lpips_package_on_real_weights(pair):
    reference = plain_lpips("vgg")
    weights = WEIGHTS["vgg"].load("features.")
    for block in reference.net.children():
        block.load_state_dict({name: weights[f"features.{name}"] for name in block.state_dict()})
    for protocol, signed in (("viewbench", True), ("inria-3dgs", False)):
        methods = score_image_methods(
            {"one": pair[0], "same": pair[1]}, pair[1], metrics="lpips_vgg", protocol=protocol
        )
        assert methods["same"].metrics["lpips_vgg"] == 0
        for item in methods["one"].items:
            tensors = (torch.from_numpy(each[item["id"]]).permute(2, 0, 1)[None] / 255 for each in (PRED, TRUTH))
            assert item["lpips_vgg"] == pytest.approx(reference(*tensors, normalize=signed).item(), abs=1e-6)


def test_masked_scores_see_the_inside_alone(tmp_path):
    mask = np.zeros((40, 48), np.uint8)
    mask[8:30, 10:35] = 1
    inside, spoilt = mask > 0, np.where(mask[..., None], PRED["a"], photo(9))
    folder_of(
        tmp_path, {"p": PRED["a"], "spoilt": spoilt, "t": TRUTH["a"], "m": mask, "cut": np.dstack([spoilt, 255 * mask])}
    )
    first = score_images(tmp_path / "p.png", tmp_path / "t.png", masks=tmp_path / "m.png")
    assert first.protocol == "viewbench-v1+masked"
    assert first.metrics["psnr"] == pytest.approx(peak_signal_noise_ratio(TRUTH["a"][inside], PRED["a"][inside]))
    assert (
        first.metrics == score_images(tmp_path / "spoilt.png", tmp_path / "t.png", masks=tmp_path / "cut.png").metrics
    )


def test_the_normal_angle_counts_the_surface_and_charges_for_misses(tmp_path):
    truth, pred = np.ones((2, 4, 4, 3))
    truth[:2], pred[0], pred[3] = (0.5, 0.5, 1), (0.75, 0.5, 0.5 + 0.75**0.5 / 2), (1, 0.5, 0.5)
    folder_of(tmp_path, {"p": pred, "t": truth})
    scores = score_images(tmp_path / "p.png", tmp_path / "t.png", metrics="normal_angle")
    assert scores.metrics["normal_angle"] == pytest.approx((30 + 90) / 2, abs=0.3)


GREY = photo(3)[..., 0]


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif)


SAVED_AS = {
    "x.PNG": lambda path: Image.fromarray(GREY).save(path),
    "x.webp": lambda path: Image.fromarray(GREY).save(path, lossless=True),
    "x.tif": lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path),
    "x.png": lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path),
    "x.bmp": lambda path: Image.fromarray(GREY).convert("P").save(path),
    "x.Png": turned,
    "x.pNg": lambda path: Image.fromarray(np.dstack([0 * GREY, 255 - GREY])).save(path),  # black ink over white
    "x.npy": lambda path: np.save(path, np.stack([GREY / 255] * 3)),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_picture_scores_the_same_however_it_was_saved(tmp_path, name):
    truth = folder_of(tmp_path / "truth", {"x": noisy(np.dstack([GREY] * 3), 0.05)})
    (pred := tmp_path / "pred").mkdir()
    (pred / ".DS_Store").write_bytes(b"\0")
    SAVED_AS[name](pred / name)
    expected = peak_signal_noise_ratio(np.asarray(Image.open(truth / "x.png")), np.dstack([GREY] * 3))
    assert score_images(pred, truth, metrics=["psnr"]).metrics["psnr"] == pytest.approx(expected, abs=1e-5)


def test_only_some_protocols_round_floats(tmp_path):
    np.save(tmp_path / "p.npy", np.full((16, 16, 3), 100.4 / 255))
    folder_of(tmp_path, {"t": np.full((16, 16, 3), 99, np.uint8)})
    for protocol, error in (("nerfbaselines", 1), ("sgs", 1.4)):
        scores = score_images(tmp_path / "p.npy", tmp_path / "t.png", metrics="psnr", protocol=protocol)
        assert scores.metrics["psnr"] == pytest.approx(20 * np.log10(255 / error), abs=1e-3)


def as_array(values):
    def replace(pred):
        (pred / "b.png").unlink()
        np.save(pred / "b.npy", values)

    return replace


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda pred: (pred / "sub/a.png").unlink(), "no prediction for 1 of 3 items: sub/a"),
        (lambda pred: Image.fromarray(PRED["b"]).save(pred / "b.jpg"), "'b' is ambiguous"),
        (lambda pred: folder_of(pred, {"b": photo(0)}), r"b\.png: its size is 48 x 40"),
        (lambda pred: (pred / "b.png").write_bytes((pred / "b.png").read_bytes()[:200]), r"b\.png: cannot be read"),
        (lambda pred: [file.unlink() for file in pred.rglob("*.png")], "holds no"),
        (as_array(np.full((33, 64, 3), np.nan)), r"b\.npy: holds NaN"),
        (as_array(np.full((33, 64, 3), 200.0)), r"b\.npy: has values from"),
        (as_array(np.array([{}])), r"b\.npy: cannot be read"),
    ],
)
def test_a_bad_item_is_an_error_that_names_it(pair, spoil, message):
    spoil(pair[0])
    with pytest.raises(ViewbenchError, match=message):
        score_images(*pair, metrics="psnr")


def test_an_own_protocol_is_labelled_by_its_content(pair, tmp_path):
    rules = "metrics: [psnr], background: 0, eight_bit: true, ssim_border: valid, ssim_range: 1, lpips_input: unit"
    labels = set()
    for cap in (20, 25):
        (file := tmp_path / "own.yaml").write_text(f"viewbench-v1: {{images: {{{rules}, psnr_cap: {cap}}}}}")
        scores = score_images(*pair, protocol=str(file))
        assert scores.items[0]["psnr"] == cap
        labels.add(scores.protocol)
    assert len(labels - {"viewbench-v1"}) == 2


def test_the_command_prints_valid_json_for_identical_pictures(pair):
    folder_of(pair[0], {"a": TRUTH["a"], "stray": to_bytes(np.ones((4, 4, 3)))})
    done = run("viewbench", "score", "images", *pair, "--json", "--metrics", "psnr")
    printed = json.loads(done.stdout, parse_constant=pytest.fail)
    assert list(printed) == ["protocol", "n", "metrics", "items"]
    assert printed["items"][0]["psnr"] == 60
    assert "60 dB for 1 of 3" in done.stderr
    assert "stray" in done.stderr
    assert "did you mean 'psnr'" in run("viewbench", "score", "images", *pair, "--metrics", "pnsr", ok=False).stderr


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bit_colour_keeps_all_its_bits(tmp_path, suffix):
    import cv2

    words = np.random.default_rng(0).integers(2**16, size=(20, 24, 3), dtype=np.uint16)
    cv2.imwrite(str(tmp_path / f"p.{suffix}"), words[..., ::-1])
    np.save(tmp_path / "t.npy", words / 65535)
    assert (
        score_images(tmp_path / f"p.{suffix}", tmp_path / "t.npy", metrics="psnr", protocol="sgs").metrics["psnr"] == 60
    )


def test_masks_of_any_type_agree_and_another_background_is_pointed_out(tmp_path):
    inside, alpha = GREY > 128, np.where(GREY.max() == GREY, 254, 255).astype(np.uint8)
    np.save(tmp_path / "m.npy", 255 * inside.astype(np.int32))
    pictures = {"words": inside.astype(np.uint16), "opaque": np.dstack([np.uint8(255) * inside] * 3 + [alpha])}
    folder_of(
        tmp_path, pictures | {"p": PRED["a"] * inside[..., None], "t": np.dstack([TRUTH["a"], np.uint8(255) * inside])}
    )
    pair, expected = (
        (tmp_path / "p.png", tmp_path / "t.png"),
        peak_signal_noise_ratio(TRUTH["a"][inside], PRED["a"][inside]),
    )
    for mask in ("m.npy", "words.png", "opaque.png"):
        assert score_images(*pair, masks=tmp_path / mask, metrics="psnr").metrics["psnr"] == pytest.approx(expected)
    assert "another background" in score_images(*pair, metrics="psnr").notes[0]
