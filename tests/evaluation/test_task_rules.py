"""A task's rules bind planners too, and each kind of fatal move is told apart."""

from pathlib import Path

import numpy as np
import pytest

import fcgym
from fcgym import Board, GameBatch
from fcgym.env import TO_MAJOR_HOST, TO_MINOR_HOST
from fcgym.evaluation import Plan, evaluate, play_games
from fcgym.kernels import search
from fcgym_agents import load_agent


class Circler:
    """It moves a card back and forth between two cells, and then wins."""

    def __init__(self, circles):
        self.circles = circles

    def plan(self, boards, take_back, max_nodes):
        return [self.plan_one(board) for board in boards]

    def plan_one(self, board):
        opening = fcgym.parse_moves("1a" + " ab ba" * self.circles)
        rest = fcgym.solve(fcgym.replay(board, opening), take_back=False).moves
        return Plan([*opening, *rest], 1)


@pytest.mark.parametrize(
    ("task", "circles", "loss"),
    [
        ("FreeCell-3Cells-v1", 0, None),
        ("FreeCell-3Cells-v1", 1, "illegal action"),
        ("FreeCell-3Cells-v1", 200, "illegal action"),
        ("FreeCell-v0", 1, None),
        ("FreeCell-v0", 200, "time-out"),
        ("FreeCell-Raw-v0", 200, "time-out"),
    ],
)
def test_a_plan_is_held_to_the_repeat_mask_and_the_time_limit(task, circles, loss):
    (game,) = play_games(Circler(circles), 1, env=task)
    assert game.loss == loss
    if loss == "time-out":
        assert game.length == 300
    if loss == "illegal action":
        assert game.details["illegal_move"].startswith("move 2 (ab): that position has come up")


def test_a_dataset_of_a_planners_games_has_the_tasks_masks(cli):
    flags = ["--env", "FreeCell-Mini-v0", "--deals", "1000001-1000005", "--max-nodes", 100]
    assert cli("dataset", *flags, "--agent", "solver", "--no-short", "--out", "data")[0] == 0
    data = np.load(next(Path("data").glob("*.npz")))
    n_barred = 0
    for deal, step, mask, action in zip(
        *(data[k] for k in ("deals", "steps", "masks", "actions")), strict=True
    ):
        if step == 0:
            game = GameBatch.from_deals([deal], ranks=10, mask_repeats=True)
        np.testing.assert_equal(mask, game.masks()[0])
        n_barred += game.with_options(mask_repeats=False).masks().sum() - mask.sum()
        game.step([action])
    assert n_barred


class Script:
    """Plays written decisions, and then an illegal action."""

    def __init__(self, start, moves, mask_repeats):
        self.mask_repeats = mask_repeats
        game, self.actions = fcgym.Game(start), []
        for move in moves.split():
            self.actions.append(game.board.action(move))
            game.play(move)

    def act(self, observations, masks):
        return [self.actions.pop(0) if self.actions else masks.argmin()]


FATAL_MOVES = {
    "filled the last cell": (32027, "6a 6b"),
    "spent a cell": (32082, "1a"),
    "wasted an empty column": (32376, "67 67 64 45 16"),
    "sent a card home too early": (32497, "2h"),
    "gave a host to the wrong card": (32134, "74"),
    "covered a needed card": (32012, "26"),
    "shut in by repeats": (32140, "5a 2b"),
    "other": (32333, "81"),
}
"""With two cells: a deal, and decisions of which the last is fatal."""


@pytest.mark.parametrize("kind", FATAL_MOVES)
def test_each_kind_of_fatal_move(kind):
    deal, moves = FATAL_MOVES[kind]
    start = Board.from_deal(deal, 2)
    agent = Script(start, moves, mask_repeats=kind == "shut in by repeats")
    (game,) = evaluate({"a": agent}, deal, free_cells=2, take_back=False, out="results").games()
    assert (game["mistake"]["kind"], game["mistake"]["move"]) == (kind, moves.split()[-1])


def test_the_choice_of_host_is_never_fatal():
    games = GameBatch.from_deals(range(32001, 36001), free_cells=2, take_back=False)
    onto_hosts = games.masks().reshape(len(games), 52, 5)[:, :, [TO_MINOR_HOST, TO_MAJOR_HOST]]
    rows, cards = np.nonzero(onto_hosts.all(axis=2))
    rows, cards = rows[cards >= 20], cards[cards >= 20]  # a lower one may go home by itself
    assert len(rows) > 50
    direct, roundabout = games.take(rows), games.take(rows)
    direct.step(5 * cards + TO_MAJOR_HOST)
    roundabout.step(5 * cards + TO_MINOR_HOST)
    roundabout.step(5 * cards + TO_MAJOR_HOST)
    np.testing.assert_equal(roundabout.observe(), direct.observe())


def test_a_move_that_only_the_mask_makes_fatal_is_not_blamed_on_judgement():
    """Without the mask this game goes on to a win, but one that takes a long search to find."""
    deal, cells = 32052, 3
    moves = "3a 1b 7c 27 34 37 13 12 ah 14 7a h1s 24 b2 12 5b a7 4a 21 a4 3a 1h h2s"
    agent = Script(Board.from_deal(deal, cells), moves, mask_repeats=True)
    (game,) = evaluate({"a": agent}, deal, free_cells=cells, out="results").games()
    after = fcgym.replay(Board.from_deal(deal, cells), game["moves"])
    assert fcgym.solve(after).nodes > 20_000
    assert fcgym.solve(after).verdict == "solvable"
    assert game["mistake"]["kind"] == "shut in by repeats"


def test_explaining_searches_only_so_far_unless_it_is_asked_to(monkeypatch):
    budgets, search_backward = set(), search.search_backward
    monkeypatch.setattr(
        search, "search_backward", lambda *a: budgets.add(a[5]) or search_backward(*a)
    )
    agents = {"a": load_agent("heuristic")}
    evaluate(agents, "32001-32010")
    assert budgets == {300_000}
    evaluate(agents, "32001-32010", explain_nodes=8_000_000)
    assert max(budgets) == 8_000_000
