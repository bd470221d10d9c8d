import datetime
import subprocess
import sys
from pathlib import Path

import pytest

import fcgym
from fcgym import Board
from fcgym.game.replay import decisions
from fcgym.solver.solvable import daily_deal


@pytest.mark.parametrize(("deal", "cells"), [(1, 4), (617, 4), (1941, 4), (2, 1), (4266168, 4)])
def test_following_hints_wins_without_circling(deal, cells):
    board, seen = Board.from_deal(deal, cells), set()
    while not board.is_won:
        assert board.key() not in seen
        seen.add(board.key())
        board = board.play(fcgym.hint(board))
    assert fcgym.hint(board) is None


def test_a_rescue_is_five_decisions_that_keep_the_game_winnable():
    board = Board.from_deal(24)
    moves = fcgym.rescue(board).moves
    assert sum(1 for _ in decisions(board, moves)) == 5
    assert fcgym.solve(fcgym.replay(board, moves)).verdict == "solvable"


def test_a_rescue_says_when_there_is_none_or_it_cannot_tell():
    lost = Board.from_deal(11982)
    assert fcgym.rescue(lost) == fcgym.Rescue("unsolvable", ())
    assert fcgym.rescue(lost, max_nodes=10) == fcgym.Rescue("unknown", ())
    assert fcgym.hint(lost) is None


def test_the_daily_deal_depends_on_the_date_alone_and_is_solvable():
    deals = [daily_deal(datetime.date(2027, 1, day)) for day in (1, 2)]
    assert deals == [1082917243, 860030864]
    assert fcgym.solve(Board.from_deal(deals[0])).verdict == "solvable"
    one_cell = Board.from_deal(daily_deal(datetime.date(2027, 1, 1), free_cells=1), 1)
    assert fcgym.solve(one_cell).verdict == "solvable"


def test_a_hint_does_not_depend_on_what_was_asked_before():
    """The same positions, asked about in both orders, each time in a new process."""
    program = Path(__file__).with_name("print_hints.py")
    one, other = (subprocess.check_output([sys.executable, program, n]) for n in ("1", "-1"))
    assert one == other


@pytest.mark.parametrize("cells", range(5))
def test_hints_win_every_small_game_that_can_be_won(cells):
    for deal in range(1_000_001, 1_000_013):
        board, seen = Board.from_deal(deal, cells, ranks=8 + cells), set()
        is_solvable = fcgym.solve(board, take_back=False).verdict == "solvable"
        while move := fcgym.hint(board, take_back=False):
            assert board.key() not in seen
            seen.add(board.key())
            board = Board.parse(str(board.play(move)), cells)
        assert board.is_won == is_solvable
