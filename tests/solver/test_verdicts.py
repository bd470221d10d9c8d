import random
import shutil
import subprocess
import threading
from collections import Counter
from concurrent.futures import CancelledError

import numba
import numpy as np
import pytest

import fcgym
from fcgym import Board
from fcgym.game.board import board_at, deal_positions, positions_of
from fcgym.game.replay import decisions
from fcgym.kernels import frontier, search, seen
from fcgym.kernels.search import SOLVABLE, UNSOLVABLE
from fcgym.solver.batch import DEFAULT_MAX_NODES, solve_positions
from fcgym.solver.weights import load_weights
from tests import oracle
from tests.samples import IMPOSSIBLE_DEALS, ONE_SEED_AND_SLOW_ONES, reference_data, varied_boards


def check_win(board, solution, take_back=True):
    assert solution.verdict == "solvable"
    assert fcgym.replay(board, solution.moves, take_back).is_won
    assert solution.length == sum(1 for _ in decisions(board, solution.moves))


def small_games(rng):
    """Few ranks and cells, in the midst of careless play that sends cards home too soon."""
    while True:
        deal, cells = rng.randrange(10**6, 2**31), rng.choice([0, 0, 1])
        board = Board.from_deal(deal, cells, ranks=rng.randint(6, 10))
        while not board.is_won and rng.random() < 0.95 and (moves := board.legal_moves(False)):
            board = board.play(rng.choice([m for m in moves if m.target == 12] or moves))
            if rng.random() < 0.3:
                yield board


@pytest.mark.parametrize("seed", ONE_SEED_AND_SLOW_ONES)
def test_verdicts_equal_an_unpruned_single_card_search(seed):
    """Each seed has 600 games that are small enough for the oracle, under both rule sets."""
    wanted = Counter({("solvable",) * 2: 250, ("unsolvable",) * 2: 330})
    wanted["unsolvable", "solvable"] = 20
    for board in small_games(random.Random(seed)):
        claims = tuple(fcgym.solve(board, rule, max_nodes=25).verdict for rule in (False, True))
        if wanted[claims]:
            truths = tuple(oracle.verdict(oracle.of(board), rule, 500) for rule in (False, True))
            if "unknown" not in truths:
                assert claims == truths, board
                wanted[claims] -= 1
        if not wanted.total():
            return


def test_solutions_replay_from_any_position():
    verdicts = Counter()
    for board in list(varied_boards(60))[::10]:
        for take_back in (False, True):
            solution = fcgym.solve(board, take_back, max_nodes=20_000)
            verdicts[solution.verdict] += 1
            if solution.verdict == "solvable":
                check_win(board, solution, take_back)
            else:
                assert (solution.moves, solution.length) == ((), None)
    assert verdicts["solvable"] > 100
    assert verdicts["unsolvable"] > 10


@pytest.mark.parametrize(("cells", "n_deals"), [(0, 3000), (1, 100), (2, 100), (3, 500), (4, 3000)])
def test_a_sample_agrees_with_the_published_fewest_cells(cells, n_deals):
    deals, fewest = np.loadtxt(reference_data("min-free-cells-1-32000.txt"), int)[:n_deals].T
    verdicts = solve_positions(deal_positions(deals, cells), fcgym.Rules(take_back=False)).verdicts
    np.testing.assert_equal(verdicts, np.where(fewest <= cells, SOLVABLE, UNSOLVABLE))


@pytest.mark.parametrize("take_back", [False, True])
def test_the_impossible_deals_are_proved_lost(take_back):
    for deal in IMPOSSIBLE_DEALS:
        assert fcgym.solve(Board.from_deal(deal), take_back).verdict == "unsolvable"


@pytest.mark.parametrize(("deal", "cells"), [(4266168, 4), (90, 1), (125, 1)])
def test_some_deals_need_take_back(deal, cells):
    board = Board.from_deal(deal, cells)
    check_win(board, fcgym.solve(board))
    assert fcgym.solve(board, take_back=False).verdict == "unsolvable"


@pytest.mark.parametrize("take_back", [False, True])
@pytest.mark.parametrize("deal", [57148, 94717719])
def test_hard_deals_are_solved_at_the_default_limit(deal, take_back):
    solution = fcgym.solve(Board.from_deal(deal), take_back)
    check_win(Board.from_deal(deal), solution, take_back)
    assert solution.length < 300


@pytest.mark.parametrize("max_nodes", [1, 1000, 30_000])
def test_a_limit_gives_unknown_and_never_a_proof(max_nodes):
    solution = fcgym.solve(Board.from_deal(11982), max_nodes=max_nodes)
    assert solution.verdict == "unknown"
    assert solution.nodes <= max_nodes


def test_a_key_holds_the_whole_position():
    @numba.njit
    def through_key(positions, keys):
        seen.write_key(positions[1], keys[0])
        seen.read_key(keys[0], positions[0], positions[2])

    rng = random.Random(0)
    for deal in range(1, 40):
        root = board = Board.from_deal(deal, deal % 5, ranks=13 - deal % 8)
        for _ in range(60):
            board = board.play(rng.choice(moves)) if (moves := board.legal_moves()) else board
            positions = positions_of([root, board, root])
            through_key(positions, np.zeros(1, seen.KEY))
            assert oracle.key(oracle.of(board_at(positions, 2))) == oracle.key(oracle.of(board))


def test_the_default_limit_reserves_under_90_bytes_for_each_of_8_million_positions():
    room = frontier.new_frontier(DEFAULT_MAX_NODES, load_weights("fast"))
    assert len(room.keys) > 8_000_000
    assert sum(part.nbytes for part in room) < 700e6


def test_a_proof_of_millions_of_positions_fits_the_default_limit():
    solution = fcgym.solve(Board.from_deal(8150553635), take_back=False)
    assert (solution.verdict, solution.nodes > 2_000_000) == ("unsolvable", True)


def test_a_search_can_be_cancelled_while_it_runs(monkeypatch):
    cancel, search_many, nodes = threading.Event(), search.search_many, []

    def watched(frontier, *arguments):
        search_many(frontier, *arguments)
        nodes.append(frontier.state["n_nodes"][0])
        if nodes[-1] > 50_000:
            cancel.set()

    monkeypatch.setattr(search, "search_many", watched)
    with pytest.raises(CancelledError):  # this proof takes over two million positions
        solve_positions(deal_positions([883], 0), fcgym.Rules(take_back=False), cancel=cancel)
    assert 50_000 < nodes[-1] < 200_000


def test_a_solutions_actions_win_in_the_env():
    boards = [Board.from_deal(deal, cells) for deal, cells in [(1, 4), (4266168, 4), (90, 1)]]
    for board in boards:
        solution, game = fcgym.solve(board), fcgym.GameBatch.from_boards([board])
        for action in solution.actions:
            game.step([action])
        assert (game.won[0], len(solution.actions)) == (True, solution.length)
        assert fcgym.spell_out(board, solution.actions) == list(solution.moves)
    with pytest.raises(fcgym.IllegalMoveError, match="action 255, at index 0"):
        fcgym.spell_out(boards[0], [255])


def test_move_verdicts_can_keep_to_the_envs_mask():
    board = fcgym.replay(Board.from_deal(1), fcgym.solve(Board.from_deal(1)).moves[:30]).autoplay()
    (all_moves,), (the_envs,) = (fcgym.move_verdicts([board], autoplay=on) for on in (False, True))
    assert set(the_envs) == set(fcgym.Game(board).legal_moves()) < set(all_moves)


def test_short_solutions_are_shorter():
    boards = [Board.from_deal(deal) for deal in range(1_000_001, 1_000_021)]
    short = [fcgym.solve(board, short=True) for board in boards]
    for board, solution in zip(boards, short, strict=True):
        check_win(board, solution)
        assert solution.length <= fcgym.solve(board).length
    assert np.mean([solution.length for solution in short]) < 36.4


def test_move_verdicts_are_those_of_the_boards_after_each_move():
    boards = [Board.from_deal(deal, 1, ranks=9) for deal in range(1, 15)]
    labels = fcgym.move_verdicts(boards)
    for board, verdicts in zip(boards, labels, strict=True):
        assert verdicts == {m: fcgym.solve(board.play(m)).verdict for m in board.legal_moves()}
    assert {"solvable", "unsolvable"} in [set(verdicts.values()) for verdicts in labels]


@pytest.mark.skipif(not shutil.which("fc-solve"), reason="needs fc-solve")
@pytest.mark.parametrize("deal", [1, 24, 617])
def test_fc_solves_output_replays(deal):
    board = Board.from_deal(deal)
    output = subprocess.check_output(["fc-solve", "-m", "-snx"], input=f"{board}\n", text=True)
    assert fcgym.replay(board, fcgym.parse_moves(output), take_back=False).is_won
