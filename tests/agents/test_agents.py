import gymnasium as gym
import numpy as np
import pytest

from fcgym import Board, GameBatch
from fcgym.evaluation import play_games
from fcgym_agents import load_agent
from fcgym_agents.loading import SHIPPED
from tests.samples import FIXTURES

DEALS = np.arange(32_001, 32_301)


def test_the_shipped_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.rglob("*.safetensors")) < 12_000_000
    assert (SHIPPED / "policy.safetensors").stat().st_size < 5_000_000


def test_the_policy_wins_in_a_plain_loop_where_repeats_are_not_masked():
    agent, env = load_agent("policy"), gym.make("FreeCell-v0")
    n_wins = 0
    for deal in DEALS[:100]:
        observation, info = env.reset(options={"deal": int(deal)})
        terminated = truncated = False
        while not (terminated or truncated):
            action = agent.act(observation[None], env.unwrapped.action_masks()[None])[0]
            observation, _, terminated, truncated, info = env.step(action)
        n_wins += info["is_success"]
    assert n_wins >= 97


def counted_passes(agent):
    """A list that gets the shape of each batch that goes through the agent's network."""
    shapes, model = [], agent.model

    class Counting:
        checksum = staticmethod(model.checksum)

        def __call__(self, observations, masks):
            shapes.append(observations.shape)
            return model(observations, masks)

    agent.model = Counting()
    return shapes


def n_rows(shapes):
    return sum(shape[0] for shape in shapes)


@pytest.mark.parametrize(("name", "least"), [("heuristic", 0.45), ("policy", 0.97), ("search", 1)])
def test_the_agents_win_with_no_solver_and_report_their_forward_passes(name, least, monkeypatch):
    monkeypatch.setattr("fcgym.kernels.search.search_many", None)
    monkeypatch.setattr("fcgym.kernels.search.beam_search", None)
    agent = load_agent(name)
    shapes = [] if name == "heuristic" else counted_passes(agent)
    advice = counted_passes(agent.adviser) if name == "search" else []
    games = list(play_games(agent, DEALS))
    assert np.mean([game.loss is None for game in games]) >= least
    assert name == "heuristic" or n_rows(shapes) == sum(game.nodes for game in games)
    assert name != "search" or n_rows(advice) == n_rows(shapes)


def test_raw_reads_only_the_raw_observation_and_makes_one_forward_pass_a_move():
    agent = load_agent("raw")
    shapes = counted_passes(agent)
    games = list(play_games(agent, DEALS[:100], env="FreeCell-Raw-v0"))
    assert np.mean([game.won for game in games]) >= 0.92
    assert {shape[1:] for shape in shapes} == {(52, 37)}
    assert sum(shape[0] for shape in shapes) == sum(game.length for game in games)


def test_a_smaller_budget_only_cuts_the_search_short():
    agent, boards = load_agent("search"), [Board.from_deal(deal, 3) for deal in DEALS[:30]]
    large = agent.plan(boards, True, 1000)
    budget = int(np.median([plan.nodes for plan in large]))
    small = agent.plan(boards, True, budget)
    assert all(plan.nodes <= budget for plan in small)
    within = [i for i, plan in enumerate(large) if plan.nodes <= budget]
    assert 0 < len(within) < 30
    assert [small[i] for i in within] == [large[i] for i in within]


def test_search_wins_more_than_its_adviser_on_a_small_budget():
    search, policy = load_agent("search"), load_agent("policy")
    searched, played = (
        sum(game.won for game in play_games(agent, DEALS, env="FreeCell-2Cells-v1", max_nodes=100))
        for agent in (search, policy)
    )
    assert searched > played
    assert search.record.adviser == policy.record.checksum


def test_search_with_a_network_that_learned_no_distance_builds_on_its_policy():
    policy, search = (load_agent(f"{how}{FIXTURES / 'run'}") for how in ("", "search:"))
    alone = np.mean([game.won for game in play_games(policy, DEALS[:60])])
    searched = np.mean([game.won for game in play_games(search, DEALS[:60], max_nodes=1000)])
    assert 1 - searched < 0.6 * (1 - alone)


@pytest.mark.parametrize(("name", "estimate"), [("policy", "value"), ("search", "distance")])
def test_an_analysis_has_the_chances_and_the_estimate_that_was_learned(name, estimate):
    agent, board = load_agent(name), Board.from_deal(1)
    analysis = agent.analyse(board)
    assert set(analysis.probabilities) == set(board.legal_moves())
    assert sum(analysis.probabilities.values()) == pytest.approx(1)
    assert [key for key in ("value", "distance") if getattr(analysis, key) is not None] == [
        estimate
    ]
    if name == "policy":
        game = GameBatch.from_boards([board])
        assert next(iter(analysis.probabilities)) == board.move(
            agent.act(game.observe(), game.masks())[0]
        )
    else:
        assert 20 < analysis.distance < 50


def test_the_shipped_searchs_curve_has_the_runs_that_it_started_from():
    history = load_agent("search").history
    assert history.is_whole
    assert history.curve[-1]["steps"] > history.config["steps"] * 1.1
