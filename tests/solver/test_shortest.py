import json
import random
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

import fcgym
from fcgym import Board, GameBatch
from fcgym.evaluation import Plan, evaluate
from fcgym.evaluation.games import solver_facts
from fcgym.game.board import deal_positions
from fcgym.kernels import layers
from fcgym.solver import shortest
from fcgym_agents import load_agent

# Sukegawa and Hoki (2023), without take-back. The benchmark checks all thirty.
PUBLISHED = {2: 75, 3: 73, 6: 79, 7: 76, 8: 75, 13: 77, 17: 75, 20: 74, 21: 79, 28: 76}


def breadth_first(board, take_back, longest=None, max_positions=20_000):
    """The fewest moves, with no autoplay; None if there is no win, "unknown" past the limit.

    With `longest`, it leaves out only positions with more cards to go home than moves to make.
    """
    layer = GameBatch.from_boards([board], take_back=take_back, autoplay=False, supermoves=False)
    seen, depth = set(layer.keys()), 0
    while not layer.won.any():
        if not len(layer) or len(seen) > max_positions:
            return "unknown" if len(layer) else None
        layer, depth = layer.children().games, depth + 1
        if longest is not None:
            layer = layer.take(np.flatnonzero(depth + 52 - layer.cards_home <= longest))
        new = {key: row for row, key in enumerate(layer.keys()) if key not in seen}
        seen.update(new)
        layer = layer.take(np.array([*new.values()], np.int64))
    return depth


def piled_up(rng, n_cards, n_columns):
    """The highest cards of uneven foundations, shuffled onto a few columns and into cells."""
    foundations = [13] * 4
    cards = []
    while len(cards) < n_cards:
        if foundations[suit := rng.randrange(4)]:
            foundations[suit] -= 1
            cards.append(4 * foundations[suit] + suit)
    rng.shuffle(cards)
    cells = [
        cards.pop() if rng.random() < 0.3 else None for _ in range(rng.choice([0, 0, 1, 2, 4]))
    ]
    return Board(
        [cards[i::n_columns] if i < n_columns else [] for i in range(8)], cells, foundations
    )


def check_single_card_win(board, solution, take_back):
    assert fcgym.replay(board, solution.moves, take_back).is_won
    assert fcgym.single_card_moves(board, solution.moves) == list(solution.moves)
    assert fcgym.spell_out(board, solution.actions) == list(solution.moves)


@pytest.mark.parametrize("take_back", [False, True])
def test_optimal_lengths_equal_a_plain_breadth_first_search(take_back):
    rng, compared, with_detours = random.Random(take_back), 0, 0
    while compared < 300 or with_detours < 150:
        board = piled_up(rng, rng.randint(3, 5 if take_back else 7), rng.choice([1, 1, 2]))
        if (fewest := breadth_first(board, take_back)) != "unknown":
            solution = fcgym.solve(board, take_back, optimal=True)
            assert (len(solution.moves), solution.optimal) == (fewest, True), board
            compared += 1
            with_detours += fewest > 52 - sum(board.foundations)


@pytest.mark.parametrize("seed", range(2))
def test_optimal_lengths_hold_in_crowded_games_where_take_back_matters(seed, monkeypatch):
    """The beam is made too narrow to help, so that the full search has to find the wins."""
    monkeypatch.setattr(shortest, "_FIRST_WIDTH", 1)
    monkeypatch.setattr(shortest, "_WIDENING", 1)
    rng, compared, helped = random.Random(seed), 0, 0
    while compared < 100 or helped < 5:
        board = piled_up(rng, rng.randint(16, 24), 8)
        found = [fcgym.solve(board, rule, 20_000, optimal=True) for rule in (False, True)]
        differ = len(found[0].moves) != len(found[1].moves)
        if not found[1].optimal or (compared >= 100 and not differ):
            continue
        longest = [len(solution.moves) or 999 for solution in found]
        fewest = [breadth_first(board, rule, longest[rule]) for rule in (False, True)]
        if "unknown" not in fewest:
            assert fewest == [solution.lower_bound for solution in found], board
            check_single_card_win(board, found[1], True)
            compared, helped = compared + 1, helped + differ


def test_optimal_lengths_equal_the_published_ones():
    for deal, fewest in PUBLISHED.items():
        solution = fcgym.solve(Board.from_deal(deal), take_back=False, optimal=True)
        check_single_card_win(Board.from_deal(deal), solution, False)
        assert (len(solution.moves), solution.lower_bound) == (fewest, fewest)


def test_short_single_card_wins_are_within_five_percent():
    found = [
        fcgym.solve(Board.from_deal(d), False, short=True, single_cards=True) for d in PUBLISHED
    ]
    for (deal, fewest), solution in zip(PUBLISHED.items(), found, strict=True):
        check_single_card_win(Board.from_deal(deal), solution, False)
        assert solution.lower_bound <= fewest <= len(solution.moves)
    assert sum(len(solution.moves) for solution in found) < 1.05 * sum(PUBLISHED.values())


def test_at_a_limit_there_is_a_win_and_a_bound_but_no_claim(cli):
    board = Board.from_deal(1)
    low, high = (fcgym.solve(board, False, limit, optimal=True) for limit in (1000, 50_000))
    check_single_card_win(board, low, False)
    assert low.lower_bound < high.lower_bound < 87 <= len(high.moves)
    assert (low.optimal, high.optimal) == (False, False)
    flags = "--optimal", "--no-take-back", "--max-nodes", 1000
    for deals in ("1", "1-2"):
        output = cli("solve", "--deals", deals, *flags)[1]
        assert "best found" in output
        assert "(optimal)" not in output
        assert ", optimal" not in output


def test_no_win_and_no_search_for_one_make_no_claim():
    for solution in (
        fcgym.solve(Board.from_deal(11982), optimal=True),
        fcgym.solve(Board.from_deal(2)),
    ):
        assert (solution.optimal, solution.lower_bound) == (False, None)
    won = fcgym.solve(Board([[]] * 8, foundations=[13] * 4), optimal=True)
    assert (won.optimal, won.moves) == (True, ())


def test_a_proof_can_be_cancelled_while_it_runs(monkeypatch):
    cancel, go_on, calls = threading.Event(), layers.search_layers, []

    def watched(*arguments):
        calls.append(cancel.set())
        return go_on(*arguments)

    monkeypatch.setattr(layers, "search_layers", watched)
    with pytest.raises(CancelledError):
        shortest.shortest_wins(deal_positions([1], 4), fcgym.Rules(take_back=False), cancel=cancel)
    assert len(calls) == 1


def test_a_sweep_writes_the_lines_of_single_deals_with_any_workers(cli):
    flags = "--optimal", "--no-take-back", "--json"
    _, lines, summary = cli("solve", "--deals", "2,3,11982", "--workers", 2, "--out", "a", *flags)
    assert lines == "".join(cli("solve", "--deals", deal, *flags)[1] for deal in (2, 3, 11982))
    fields = [
        (line["single_card_moves"], line["optimal"]) for line in map(json.loads, lines.splitlines())
    ]
    assert fields == [(75, True), (73, True), (None, False)]
    assert "74.00 single-card moves a win, optimal" in summary
    again = cli("solve", "--deals", "2,3,11982", "--out", "a", "--resume", *flags)
    assert (again[1], again[2].splitlines()) == ("", summary.splitlines()[-7:])


def test_the_harness_measures_against_the_optimum_and_caches_it(monkeypatch):
    class Perfect:
        def plan(self, boards, take_back, max_nodes):
            return [Plan(fcgym.solve(board, take_back, optimal=True).moves, 0) for board in boards]

    def measured(agent, **options):
        result = evaluate({"a": agent}, "2-3", take_back=False, optimal=True, **options)
        assert "against the optimum" in result.details()
        return result.summary["agents"]["a"]["against_optimum"]

    same = {"games": 2, "unproved": 0, "mean_optimal_moves": 74}
    assert measured(Perfect(), supermoves=False) == same | {"mean_moves": 74, "optimal_wins": 2}
    monkeypatch.setattr(solver_facts, "solve_board", None)
    boards = [*map(Board.from_deal, (2, 3))]
    moves = [len(fcgym.single_card_moves(b, fcgym.solve(b, False).moves)) for b in boards]
    assert measured(load_agent("solver")) == same | {
        "mean_moves": sum(moves) / 2,
        "optimal_wins": 0,
    }
