import numpy as np
import pytest
from helpers import folder_of, noisy, photo, run, user_report
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from viewbench.core.errors import ViewbenchError
from viewbench.eval import score_images
from viewbench.eval.images.uncertainty import likelihood, sparsification


@user_report("poetrywanderer/CF-NeRF/issues/3")
def test_a_case_that_can_be_checked_by_hand():
    metrics, curves = sparsification(np.array([[1.0], [2], [3], [4]]), np.array([1, 3, 2, 4]), fractions=4)
    assert (curves["mae"].tolist(), curves["oracle_mae"].tolist()) == ([2.5, 2, 2, 1], [2.5, 2, 1.5, 1])
    expected = {"ause_mae": 0.125, "ause_mae_normalised": 0.05, "ause_rmse": 0.163732, "aurg_mae": 0.4375}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 1000), st.integers(1, 300), st.sampled_from([1, 3, 10**9]), st.sampled_from([int, np.float32]))
def test_curves_match_a_loop_in_which_tied_pixels_share_their_errors(seed, count, levels, kind):
    random = np.random.default_rng(seed)
    residuals, spread = random.normal(size=(count, 3)), (random.integers(levels, size=count) - levels // 2).astype(kind)
    errors = np.square(residuals).mean(1)
    shared = np.array([errors[spread == value].mean() for value in np.sort(spread)])
    kept = [max(1, count - round(k * count / 100)) for k in range(100)]
    curves = sparsification(residuals, spread)[1]
    np.testing.assert_allclose(curves["rmse"], [shared[:n].mean() ** 0.5 for n in kept])
    np.testing.assert_allclose(curves["oracle_rmse"], [np.sort(errors)[:n].mean() ** 0.5 for n in kept])


@user_report("poetrywanderer/CF-NeRF/issues/3")
def test_a_backwards_ranking_scores_worst_and_a_constant_as_chance():
    residuals = np.random.default_rng(0).laplace(size=(5000, 1))
    size = np.abs(residuals[:, 0])
    right, constant, backwards = (sparsification(residuals, spread)[0] for spread in (size, 0 * size, -size))
    for name in ("ause_rmse", "ause_mae", "ause_rmse_normalised", "ause_mae_normalised"):
        assert right[name] < 1e-12 < constant[name] < backwards[name]
    assert backwards["aurg_rmse"] < -0.1
    assert constant["aurg_rmse"] == pytest.approx(0, abs=1e-12)


def test_nll_and_calibration_match_scipy():
    random = np.random.default_rng(0)
    deviation = random.uniform(0.02, 0.2, 30_000)
    residuals = random.normal(0, deviation[:, None], (30_000, 3))
    metrics = likelihood(residuals, deviation)[0]
    assert metrics["nll"] == pytest.approx(-stats.norm.logpdf(residuals, 0, deviation[:, None]).mean())
    assert metrics["calibration_error"] < 0.003
    levels = np.arange(1, 100) / 100
    expected = np.abs(2 * stats.norm.cdf(stats.norm.ppf((1 + levels) / 2) / 2) - 1 - levels).mean()
    assert likelihood(residuals, deviation / 2)[0]["calibration_error"] == pytest.approx(expected, abs=0.003)


@pytest.fixture
def folders(tmp_path):
    (tmp_path / "maps").mkdir()
    np.save(tmp_path / "maps/a.npy", np.square(noisy(photo(0), 0.1) / 255 - photo(0) / 255).mean(-1))
    return (
        folder_of(tmp_path / "p", {"a": noisy(photo(0), 0.1)}),
        folder_of(tmp_path / "t", {"a": photo(0)}),
        tmp_path / "maps",
    )


def test_the_command_writes_the_curves(folders, tmp_path):
    pred, truth, maps = folders
    run(
        "viewbench",
        "score",
        "images",
        pred,
        truth,
        "--uncertainty",
        maps,
        "--metrics",
        "ause_rmse,nll",
        "--curves",
        tmp_path / "c",
    )
    table = np.genfromtxt(tmp_path / "c/sparsification.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["rmse"], table["oracle_rmse"], atol=1e-6)
    assert {file.name for file in (tmp_path / "c").iterdir()} >= {"sparsification.pdf", "calibration.csv"}


def test_a_negative_map_is_a_ranking_but_no_deviation(folders):
    pred, truth, maps = folders
    np.save(maps / "a.npy", np.log(np.load(maps / "a.npy") + 1e-9))
    scores = score_images(pred, truth, uncertainty=maps)
    assert scores.metrics["ause_rmse"] < 1e-6
    assert "nll" not in scores.metrics
    with pytest.raises(ViewbenchError, match=r"a's is below 0"):
        score_images(pred, truth, uncertainty=maps, metrics="nll")


@pytest.mark.parametrize(
    ("values", "message"), [(np.full((40, 48), np.inf), "NaN or infinite"), (np.ones((48, 40)), "its size")]
)
def test_a_bad_map_is_named(folders, values, message):
    np.save(folders[2] / "a.npy", values)
    with pytest.raises(ViewbenchError, match=rf"a\.npy: .*{message}"):
        score_images(*folders[:2], uncertainty=folders[2], metrics="ause_mae")
