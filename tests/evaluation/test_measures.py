"""The solver's measures, against a search of every position."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest

from fcgym import GameBatch
from fcgym.evaluation import compare, evaluate
from fcgym.evaluation.results.statistics import median_interval, share
from fcgym_agents import load_agent
from tests.samples import FIXTURES

SMALL = {"deals": "32001-32150", "ranks": 9, "free_cells": 1}


def can_be_won(game):
    """By trying every move, with no solver. Positions with more cards at home go first."""
    seen, waiting = set(game.keys()), game
    while len(waiting) and not waiting.won.any():
        order = np.argsort(-waiting.cards_home)
        children = waiting.take(order[:16]).children().games
        rows = {key: row for row, key in enumerate(children.keys()) if key not in seen}
        seen |= rows.keys()
        new = children.take(np.array(list(rows.values()), int))
        waiting = GameBatch.concatenate([new, waiting.take(order[16:])])
    return bool(len(waiting))


@pytest.mark.parametrize("name", ["random", "heuristic", FIXTURES / "run"], ids=range(3))
def test_positions_and_blunders_agree_with_a_brute_force(name):
    result = evaluate(
        {"a": load_agent(name)}, "32001-32025", ranks=8, free_cells=0, take_back=False
    )
    games, deals, decisions, actions, verdicts = result.positions("a")
    winnable = np.array([can_be_won(games.take([row])) for row in range(len(games))])
    assert verdicts.tolist() == np.where(winnable, 1, 2).tolist()
    assert Counter(deals.tolist()) == {
        g["deal"]: g["length"] for g in result.games() if g["length"]
    }
    assert (decisions == games.steps).all()

    after = games.take(winnable)
    after.step(actions[winnable])
    n_fatal = sum(not can_be_won(after.take([row])) for row in range(len(after)))
    blunders = result.summary["agents"]["a"]["blunders"]
    assert (blunders["fatal_moves"], blunders["decisions"]) == (n_fatal, winnable.sum())


def test_the_values_auc_is_the_share_of_rightly_ordered_pairs():
    agent = load_agent(FIXTURES / "run")
    result = evaluate({"a": agent}, **SMALL, out="r")
    games, *_, verdicts = result.positions("a")
    values = agent.outputs(games.observe(), games.masks()).values
    value = result.summary["agents"]["a"]["value"]
    assert (value["winnable"], value["lost"]) == ((verdicts == 1).sum(), (verdicts == 2).sum())
    ordered = values[verdicts == 1, None] > values[verdicts == 2]
    assert value["auc"] == pytest.approx(ordered.mean(), abs=0.003)
    assert sum(each["positions"] for each in value["by_value"]) == len(values)

    notices, delays = value["notices"], []
    for game in result.games():
        own = (games.deals == game["deal"]) & (verdicts == 2)
        if game.get("mistake", {}).get("index") is not None and own.any():
            delays.append(np.flatnonzero(values[own] < notices["threshold"])[:1].tolist())
    assert (notices["games"], notices["never"]) == (
        len(delays),
        pytest.approx(delays.count([]), abs=1),
    )
    assert compare(["r"]).summary["agents"]["a"]["value"] == value


def test_unknown_verdicts_are_counted_and_shown():
    result = evaluate({"a": load_agent("heuristic")}, "32001-32030", explain_nodes=5)
    n_unknown = result.summary["agents"]["a"]["blunders"]["unknown_decisions"]
    assert n_unknown == (result.positions("a").verdicts == 3).sum() > 0
    assert "unknown verdict" in str(result)


@pytest.mark.parametrize("n_games", [30, 300])
def test_a_shares_interval_covers_the_truth_though_games_differ(n_games):
    def games(size):
        survived = rng.geometric(rng.choice([0.003, 0.15], size))
        lengths = rng.integers(20, 120, size)
        return (survived <= lengths).astype(int), np.minimum(survived, lengths)

    rng = np.random.default_rng(0)
    truth = np.divide(*np.sum(games(1_000_000), axis=1))
    intervals = [share(*games(n_games)).interval for _ in range(1000)]
    assert 0.93 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.99


def test_one_long_game_does_not_move_the_decisions_until_fatal():
    assert median_interval(np.r_[1:20, 20]) == median_interval(np.r_[1:20, 299]) == (6, 15)


def test_a_task_of_winnable_deals_has_no_unknown_deal_and_solves_each_once(monkeypatch):
    def solver_figures():
        agents = {"a": load_agent("random")}
        result = evaluate(agents, "19665-19690", env="FreeCell-2Cells-v1", explain=False)
        return result.summary["solver"]

    first = solver_figures()
    assert first["win_rate"] == 1
    monkeypatch.setattr("fcgym.kernels.search.search_many", None)
    assert solver_figures()["mean_length"] == first["mean_length"]


@pytest.mark.parametrize("name", ["heuristic", "random", "solver"])
def test_positions_keep_their_histories_in_under_500_bytes_each(name):
    result = evaluate({"a": load_agent(name)}, "32001-33000", env="FreeCell-Mini-v0", explain=False)
    result.positions("a")  # loads the kernels
    tracemalloc.start()
    games, deals, decisions, actions, _ = result.positions("a")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * len(games)

    again = GameBatch.from_deals(deals[decisions == 0], **games.rules.as_options())
    firsts = np.flatnonzero(decisions == 0)
    lengths = np.diff(firsts, append=len(games))
    for step in range(lengths.max()):
        playing, rows = again.take(lengths > step), firsts[lengths > step] + step
        own = games.take(rows)
        assert (own.children().games.masks() == playing.children().games.masks()).all()
        playing.step(actions[rows])
        again.put(lengths > step, playing)
    games.step(actions)
    assert games.take(firsts + lengths - 1).keys() == again.keys()
