import math
from statistics import NormalDist

import numpy as np
import pytest

from fcgym.evaluation import wilson_interval
from fcgym.evaluation.results.statistics import Z, difference, estimate
from fcgym.evaluation.results.tables import percent

N_ITEMS, N_TRIALS = 300, 1000


@pytest.mark.parametrize(
    ("wins", "games", "interval"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611))],
)
def test_wilson_matches_newcombes_1998_examples(wins, games, interval):
    assert wilson_interval(wins, games) == pytest.approx(interval, abs=1e-4)


def simulated(rng, difficulty, skill, n_seeds, spread, is_scored):
    """Seeds differ in skill and items in difficulty. Also return the true mean."""
    skills = skill + (TASK_SKILLS if is_scored is BENCHMARK else np.zeros(is_scored.shape[1]))
    rates = [*map(NormalDist(sigma=math.hypot(1, 1, spread)).cdf, skills)]
    own = skills + spread * rng.standard_normal((n_seeds, 1, 1))
    won = difficulty + rng.standard_normal((n_seeds, *is_scored.shape)) < own
    return np.where(is_scored, won, np.nan), np.average(rates, weights=is_scored.sum(axis=0))


GAMES, PUZZLES = np.ones((N_ITEMS, 1), bool), np.ones((N_ITEMS, 4), bool)
BENCHMARK = np.arange(N_ITEMS)[:, None] % (2, 3, 3) < (1, 2, 1)
"""Three tasks, which share some of their deals."""
TASK_SKILLS = np.array([-2.5, -1, 2])


@pytest.mark.parametrize(
    "is_scored", [GAMES, PUZZLES, BENCHMARK], ids=["games", "puzzles", "tasks"]
)
@pytest.mark.parametrize(
    ("n_seeds", "spread", "widest"),
    [(1, 0, 1.1), (2, 0.5, 6), (3, 0.5, 2.2), (5, 0.5, 1.5), (10, 0.5, 1.25), (5, 0, 1.8)],
)
def test_the_intervals_cover_the_truth_and_are_no_wider_than_they_must_be(
    is_scored, n_seeds, spread, widest
):
    """`widest` is in units of the interval that one could give if the error's size were known.

    Student's t alone makes that 5.2, 1.9, 1.3 and 1.1 for 2, 3, 5 and 10 seeds.
    """
    rng, errors, intervals = np.random.default_rng(n_seeds), [], []
    for _ in range(N_TRIALS):
        difficulty = rng.standard_normal((N_ITEMS, 1))
        ours, our_truth = simulated(rng, difficulty, 0.8, n_seeds, spread, is_scored)
        theirs, their_truth = simulated(rng, difficulty, 0.2, n_seeds, spread, is_scored)
        found = [estimate(ours), difference(ours, theirs)]
        truths = np.array([our_truth, our_truth - their_truth])
        errors.append([each.mean for each in found] - truths)
        intervals.append([each.interval for each in found] - truths[:, None])
    lows, highs = np.transpose(intervals)
    coverage = ((lows <= 0) & (highs >= 0)).mean(axis=1)
    assert (coverage >= 0.925).all()  # its standard error is 0.007
    assert n_seeds > 1 or (coverage <= 0.975).all()
    assert ((highs - lows).mean(axis=1) <= widest * 2 * Z * np.std(errors, axis=0)).all()


def test_seeds_that_agree_leave_the_deals_interval():
    won = np.arange(1000)[None, :, None] < 900
    assert estimate(won.repeat(3, axis=0)).interval == pytest.approx(wilson_interval(900, 1000))


def test_no_win_has_wilsons_bound_and_no_interval_leaves_its_range():
    lost, won = np.zeros((2, 2000, 1)), np.ones((2, 2000, 1))
    assert estimate(lost).interval == wilson_interval(0, 2000)
    assert estimate(won).interval[1] == difference(won, lost).interval[1] == 1
    assert difference(lost[:1], won[:1]).interval[0] == -1


def test_a_near_miss_is_not_rounded_to_perfect():
    assert [percent(share) for share in (31999 / 32000, 1, 0.5)] == ["99.997%", "100.00%", "50.00%"]
