import csv
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from fcgym import Deals
from fcgym.env import N_KINDS, TO_MINOR_HOST
from fcgym.evaluation import Evaluation, compare, critical_positions, evaluate
from fcgym.evaluation.critical.positions import FOLDER, file_of
from fcgym.game.deals import LISTED_SPLITS, SPLITS
from fcgym.jobs.formats import STAMP, read_stamped, write_stamped
from fcgym_agents import load_agent
from scripts import build_critical_positions
from tests.samples import FIXTURES

TASKS = {4: "FreeCell-v0", 3: "FreeCell-3Cells-v1", 2: "FreeCell-2Cells-v1", 1: "FreeCell-1Cell-v1"}
QUICK = {"deals": "32001-32003", "env": TASKS[2], "explain": False, "critical": True}


@pytest.mark.parametrize("cells", TASKS)
def test_each_position_is_from_a_deal_of_its_own_and_has_a_real_choice(cells):
    games, masks, fatal = critical_positions(TASKS[cells])
    assert len(set(games.deals.tolist())) == len(games) >= 4000
    assert (games.free_cells == cells).all()
    assert not games.rules.take_back
    deals = Deals.parse(games.deals.tolist())
    assert not any(deals.overlaps(split) for split in (*SPLITS, *LISTED_SPLITS))
    assert not (masks & ~games.masks()).any()
    assert not (fatal & ~masks).any()
    assert (fatal.any(axis=1) & (masks & ~fatal).any(axis=1)).all()


@pytest.mark.parametrize("cells", TASKS)
def test_fresh_searches_confirm_a_sample_and_only_the_other_moves_can_be_undone(cells):
    games, masks, fatal = critical_positions(TASKS[cells])
    rows = np.random.default_rng(0).choice(len(games), 60, replace=False)
    parents, actions, children, _ = games.take(rows).children()
    is_offered, is_fatal = masks[rows[parents], actions], fatal[rows[parents], actions]
    found = children.take(is_offered).solve()
    np.testing.assert_equal(found.unsolvable, is_fatal[is_offered])
    np.testing.assert_equal(found.solvable, ~is_fatal[is_offered])

    origins, returns = games.take(rows[parents]).keys(), children.children()
    pairs = zip(returns.parents, returns.games.keys(), strict=True)
    undone = {child for child, key in pairs if key == origins[child]}
    assert undone == set(np.flatnonzero(~is_offered))


@pytest.mark.parametrize("cells", [4, 2])
def test_the_script_rebuilds_the_first_positions(cells):
    rebuilt = build_critical_positions.build(cells, 5)
    with np.load(file_of(cells)) as shipped:
        np.testing.assert_equal(rebuilt, {name: shipped[name][:5] for name in shipped})


def test_the_sets_are_small_and_a_caller_gets_copies():
    assert sum(path.stat().st_size for path in FOLDER.glob("*.npz")) < 2_000_000
    games, masks, _ = critical_positions("FreeCell-Raw-v0")
    assert games.observe().shape[1:] == (52, 37)
    keys = games.keys()
    games.step(masks.argmax(axis=1))
    masks[:] = False
    again = critical_positions("FreeCell-v0")
    assert again.games.keys() == keys
    assert again.masks.any()
    with pytest.raises(ValueError, match="13 ranks"):
        evaluate({"a": load_agent("random")}, 1, env="FreeCell-Mini-v0", critical=True)


class Stalls:
    """It prefers moves onto a card, which it can often undo for ever."""

    def act(self, observations, masks):
        return (masks * (1 + (np.arange(260) % N_KINDS >= TO_MINOR_HOST))).argmax(axis=1)


class Refuses:
    def act(self, observations, masks):
        return masks.argmin(axis=1)


def test_the_rate_is_the_share_of_fatal_choices_and_stalling_gains_nothing():
    agents = {name: load_agent(name) for name in ("heuristic", "random")}
    result = evaluate(agents | {"stalls": Stalls(), "refuses": Refuses()}, **QUICK)
    figures = {name: own["fatal_choices"] for name, own in result.summary["agents"].items()}
    games, masks, fatal = critical_positions(TASKS[2])
    chosen = fatal[np.arange(len(games)), agents["heuristic"].act(games.observe(), masks)]
    assert figures["heuristic"]["rate"] == pytest.approx(chosen.mean())
    assert figures["random"]["rate"] == pytest.approx(figures["random"]["chance"], abs=0.04)
    assert figures["heuristic"]["interval"][1] < figures["stalls"]["interval"][0]
    assert figures["refuses"]["rate"] == 1
    assert "4,000 choices of refuses were not on offer" in str(result)
    gap = result.summary["pairs"][0]["fatal_choices"]
    assert gap["difference"] == pytest.approx(chosen.mean() - figures["random"]["rate"])
    assert gap["interval"][0] < gap["difference"] < gap["interval"][1] < 0


class NeedsItsGame:
    def act(self, observations, masks):
        assert len(masks) < 100
        return masks.argmax(axis=1)


def test_an_agent_that_cannot_be_asked_gets_a_reason_and_keeps_its_games():
    agents = {
        "planner": load_agent("solver"),
        "wrapped": load_agent("random", env=lambda: gym.Wrapper(gym.make(TASKS[2]))),
        "fails": NeedsItsGame(),
    }
    result = evaluate(agents, **QUICK)
    for name, reason in zip(agents, ("a planner", "its wrappers", "it failed"), strict=True):
        assert "fatal_choices" not in result.summary["agents"][name]
        assert f"{name} has no rate for the critical positions: {reason}" in str(result)


def test_choices_are_stored_scored_again_and_exported(cli):
    flags = "--env", TASKS[2], "--deals", "32001-32003", "--no-explain"
    seeds = (f"--agent=ours={FIXTURES}/e05b396/seed-{seed}" for seed in (0, 1))
    assert cli("evaluate", *seeds, *flags, "--critical", "--out", "a")[0] == 0
    assert cli("evaluate", "--agent=heuristic", *flags, "--out", "b")[0] == 0
    assert "Not all folders were made with `critical`" in str(compare(["a", "b"]))
    assert (
        cli("evaluate", "--agent=heuristic", *flags, "--critical", "--out", "b", "--resume")[0] == 0
    )

    assert cli("compare", "a", "b", "--out", "both", "--export", "csv,tex", "--report")[0] == 0
    both = Evaluation.load("both").summary
    rates = {name: own["fatal_choices"]["rate"] for name, own in both["agents"].items()}
    assert (
        rates["heuristic"]
        == Evaluation.load("b").summary["agents"]["heuristic"]["fatal_choices"]["rate"]
    )
    mean = (rates["ours/1"] + rates["ours/2"]) / 2
    assert both["methods"]["ours"]["fatal_choices"]["rate"] == pytest.approx(mean)
    with next(Path("both").rglob("results.csv")).open() as file:
        row = next(row for row in csv.DictReader(file) if row["agent"] == "ours")
    assert float(row["fatal choices"]) == pytest.approx(mean, abs=1e-4)
    assert "Paired differences in fatal choices" in Path("both/report.html").read_text()

    stored = read_stamped(Path("b/summary.json"), "evaluation")
    stored["agents"]["heuristic"]["fatal_choices"]["rate"] = 0.01
    write_stamped(
        Path("b/summary.json"), "evaluation", {k: stored[k] for k in stored if k not in STAMP}
    )
    with pytest.raises(ValueError, match=r"fatal_choices\.rate is 0\.01"):
        Evaluation.load("b")


@pytest.mark.parametrize("name", ["policy", FIXTURES / "run"])
def test_embeddings_have_a_row_for_each_card_and_each_move(name):
    games, masks, _ = critical_positions(TASKS[2])
    games, masks = games.take(range(20)), masks[:20]
    network = load_agent(name).network
    with torch.no_grad():
        cards, moves = network.embeddings(games.observe(), masks)
        logits = network(torch.as_tensor(games.observe()), torch.as_tensor(masks))[0]
        alone, _ = network.embeddings(games.observe()[7:8], masks[7:8])
        torch.testing.assert_close(network.score(moves)[..., 0][masks], logits[masks])
    assert not moves[~masks].any()
    torch.testing.assert_close(alone[0], cards[7], atol=1e-4, rtol=1e-4)
    if network.config.kind != "cards":
        np.testing.assert_equal(cards.any(dim=2).numpy(), games.observe()[..., 0] == 0)


def test_a_resumed_job_keeps_its_choices_and_a_tie_names_no_winner():
    agents = {name: load_agent("heuristic") for name in "ab"}
    first = evaluate(agents, "32001-32002", critical=True, out="r")
    assert "make fatal choices equally often" in str(first)
    again = evaluate(agents, "32001-32002", out="r", resume=True)
    assert (
        again.summary["agents"]["a"]["fatal_choices"]
        == first.summary["agents"]["a"]["fatal_choices"]
    )


def test_the_set_orders_the_shipped_agents_by_more_than_noise():
    names = "policy", "fcgym:1M/pqn-large/2Cells", "fcgym:1M/ppo/2Cells", "heuristic"
    agents = {name: load_agent(name) for name in names}
    result = evaluate(agents, "32001-32002", env="FreeCell-2Cells-v1", critical=True, explain=False)
    assert len(result.summary["pairs"]) == 6
    for pair in result.summary["pairs"]:
        assert pair["fatal_choices"]["interval"][1] < 0, pair
