import math
from collections import Counter
from statistics import NormalDist

import numpy as np
import pytest

from fcgym.evaluation.results.statistics import (
    difference_interval,
    paired_interval,
    seeds_interval,
    wilson_interval,
)
from fcgym.evaluation.results.tables import percent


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


def simulated(rng, n_seeds, n_deals, skills, spread):
    """Seeds differ in skill and deals in difficulty. Return the outcomes, and each true rate."""
    own = np.repeat(skills, n_seeds) + spread * rng.standard_normal(len(skills) * n_seeds)
    luck = rng.standard_normal((n_deals, 1)) + rng.standard_normal((n_deals, len(own)))
    truths = [NormalDist(sigma=math.hypot(1, 1, spread)).cdf(skill) for skill in skills]
    return Counter(map(tuple, (luck < own).tolist())), truths


@pytest.mark.parametrize("n_seeds", range(2, 11))
@pytest.mark.parametrize(("spread", "most"), [(0, 1), (0.1, 1), (0.5, 0.985)])
def test_the_intervals_over_seeds_cover_the_truth(n_seeds, spread, most):
    rng, covered = np.random.default_rng(n_seeds), []
    for _ in range(300):
        outcomes, (truth,) = simulated(rng, n_seeds, 300, [0.8], spread)
        low, high = seeds_interval(outcomes)
        outcomes, truths = simulated(rng, n_seeds, 150, [0.8, 0.2], spread)
        least, greatest = difference_interval(outcomes, n_seeds)
        covered.append((low <= truth <= high, least <= truths[0] - truths[1] <= greatest))
    means, differences = np.mean(covered, axis=0)
    assert 0.92 <= means <= most  # 300 trials have a standard error of 0.013
    assert differences >= 0.92


def test_seeds_that_agree_leave_the_deals_interval():
    assert seeds_interval({(True,) * 3: 900, (False,) * 3: 100}) == pytest.approx(
        wilson_interval(900, 1000)
    )
    assert seeds_interval({(True,) * 2: 50}) == pytest.approx(wilson_interval(50, 50))


def test_a_near_miss_is_not_rounded_to_perfect():
    assert [percent(share) for share in (31999 / 32000, 1, 0.5)] == ["99.997%", "100.00%", "50.00%"]
