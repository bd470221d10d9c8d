import gymnasium as gym
import numpy as np
import pytest
import torch
from fcgym_agents.policy import infer
from sb3_contrib import MaskablePPO

from fcgym import Board
from fcgym.env import SUIT_SWAPS, observe, swap_masks, swap_observations
from fcgym.evaluation import evaluate
from fcgym.evaluation.runner import Rules, play
from fcgym.game.board import legal_masks, positions_of
from fcgym_agents import load_agent
from fcgym_agents.checkpoints import SHIPPED
from fcgym_agents.network import CardNetwork, NetworkConfig
from fcgym_agents.sb3_policy import CardPolicy
from tests.samples import varied_boards

DEALS = np.arange(32_001, 32_301)


def positions():
    boards = [board for board in varied_boards(8) if board.legal_moves()]
    return observe(boards), legal_masks(positions_of(boards), True, False)


@pytest.mark.parametrize("layers", [0, 2])
def test_the_network_plays_the_same_under_suit_swaps(layers):
    network, (observations, masks) = CardNetwork(NetworkConfig(mixing_layers=layers)), positions()
    moves, values, _ = infer(network, observations, masks)
    np.testing.assert_allclose(moves.dense().exp().sum(1), 1, atol=1e-5)
    np.testing.assert_equal(moves.dense().exp().numpy() > 0, masks)
    for swap in SUIT_SWAPS:
        swapped = infer(network, swap_observations(observations, swap), swap_masks(masks, swap))
        np.testing.assert_allclose(
            swapped.moves.dense(), swap_masks(moves.dense().numpy(), swap), atol=1e-4
        )
        np.testing.assert_allclose(swapped.values, values, atol=1e-4)


def test_sampling_and_entropy_match_torchs_categorical():
    torch.manual_seed(0)
    observations, masks = (np.repeat(array[:1], 4000, axis=0) for array in positions())
    network = CardNetwork(NetworkConfig())
    network.score.weight.data *= 30
    moves = infer(network, observations, masks).moves
    dense = torch.distributions.Categorical(logits=moves.dense())
    torch.testing.assert_close(moves.entropy(), dense.entropy(), atol=1e-4, rtol=0)
    np.testing.assert_allclose(
        moves.sample().bincount(minlength=260) / 4000, dense.probs[0], atol=0.03
    )


@pytest.mark.parametrize(
    ("policy", "observation"), [("MlpPolicy", "compact"), (CardPolicy, "cards")]
)
def test_a_maskable_ppo_zip_is_an_agent(policy, observation):
    env = gym.make("FreeCell-v0", observation=observation)
    MaskablePPO(policy, env, n_steps=64, n_epochs=1).learn(64).save("model.zip")
    (result,) = (
        evaluate({"a": load_agent("model.zip")}, "1-5", explain=False).summary["agents"].values()
    )
    assert (result["observation"], result["losses"]["illegal action"]) == (observation, 0)


def test_the_shipped_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.iterdir()) < 5_000_000


@pytest.mark.parametrize(("name", "least"), [("heuristic", 0.45), ("policy", 0.93), ("search", 1)])
def test_the_agents_win_with_no_solver_and_report_their_forward_passes(name, least, monkeypatch):
    monkeypatch.setattr("fcgym.kernels.search.search_many", None)
    monkeypatch.setattr("fcgym.kernels.search.beam_search", None)
    agent, rows = load_agent(name), []
    if name != "heuristic":
        agent.network.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    games, _ = play(agent, name, DEALS, Rules())
    assert np.mean([game.loss is None for game in games]) >= least
    assert name == "heuristic" or sum(rows) == sum(game.nodes for game in games)


def test_a_smaller_budget_only_cuts_the_search_short():
    agent, boards = load_agent("search"), [Board.from_deal(deal, 3) for deal in DEALS[:30]]
    small, large = (agent.plan(boards, True, budget) for budget in (60, 1000))
    assert all(plan.nodes <= 60 for plan in small)
    within = [i for i, plan in enumerate(large) if plan.nodes <= 60]
    assert 0 < len(within) < 30
    assert [small[i] for i in within] == [large[i] for i in within]
