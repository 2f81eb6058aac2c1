import numpy as np
import pytest
from scipy import stats

from viewbench.eval.report.statistics import leads, paired_p, seed_p, summarise

RANDOM = np.random.default_rng(0)
FIRST, SECOND = RANDOM.normal(size=(200, 3)), RANDOM.normal(0.1, size=(200, 4))


def test_the_tests_match_scipy():
    assert paired_p(FIRST, SECOND) == pytest.approx(stats.ttest_rel(FIRST.mean(1), SECOND.mean(1)).pvalue)
    assert seed_p(FIRST, SECOND) == pytest.approx(
        stats.ttest_ind(FIRST.mean(0), SECOND.mean(0), equal_var=False).pvalue
    )


def test_the_interval_is_over_items_and_the_spread_over_seeds():
    summary, items = summarise(FIRST), FIRST.mean(1)
    assert summary.interval == pytest.approx(stats.norm.interval(0.95, items.mean(), stats.sem(items)), abs=0.005)
    assert summary.spread == pytest.approx(FIRST.mean(0).std(ddof=1))
    assert summarise(FIRST[:1]).interval is None
    assert summarise(FIRST[:, :1]).spread is None


def test_the_interval_covers_95_percent_with_few_items():
    intervals = [summarise(values).interval for values in np.random.default_rng(1).normal(size=(300, 8, 1))]
    assert np.mean([low < 0 < high for low, high in intervals]) > 0.92


def test_only_a_real_lead_counts():
    hard_and_easy = 10 * FIRST[:, :1]
    assert leads(hard_and_easy + 0.2 + 0.1 * FIRST[:, 1:2], hard_and_easy)  # pairing sees through the items' spread
    assert not leads(hard_and_easy, hard_and_easy)
    assert not leads(np.array([[9.0]]), np.array([[1.0]]))
    assert not leads(hard_and_easy + np.array([3, -1, -1.5]), hard_and_easy + np.zeros(3))  # one lucky seed
    assert leads(np.array([[9, 9.1, 8.9]]), np.array([[1.0, 1, 1]]))
    false_alarms = [leads(*RANDOM.normal(size=(2, 8, 1))) for _ in range(1000)]
    assert np.mean(false_alarms) < 0.04
