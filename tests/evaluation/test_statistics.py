import numpy as np
import pytest

from fcgym.evaluation.report.tables import percent
from fcgym.evaluation.statistics import bootstrap_interval, paired_interval, wilson_interval


@pytest.mark.parametrize(
    ("wins", "games", "interval"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611))],
)
def test_wilson_matches_newcombes_1998_examples(wins, games, interval):
    assert wilson_interval(wins, games) == pytest.approx(interval, abs=1e-4)


def test_the_paired_interval_covers_the_truth_95_times_in_100():
    draws = np.random.default_rng(0).multinomial(500, [0.08, 0.03, 0.89], 4000)
    intervals = [paired_interval(first, second, 500) for first, second, _ in draws]
    assert np.mean([low < 0.05 < high for low, high in intervals]) == pytest.approx(0.95, abs=0.015)


def test_the_bootstrap_sees_the_spread_of_both_deals_and_seeds():
    alike = bootstrap_interval({(True,) * 3: 900, (False,) * 3: 100})
    assert alike == pytest.approx(wilson_interval(900, 1000), abs=0.004)
    low, high = bootstrap_interval({(True,) * 3: 700, (True, True, False): 300})
    assert (low < 0.8, high) == (True, 1)


def test_a_near_miss_is_not_rounded_to_perfect():
    assert [percent(share) for share in (31999 / 32000, 1, 0.5)] == ["99.997%", "100.00%", "50.00%"]
