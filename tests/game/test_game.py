import copy
import pickle

import pytest

import fcgym
from fcgym import Board, Game, IllegalMoveError
from tests.samples import board_with, longest_column_board, varied_boards

FIVES = board_with("5S 9H", "5C", "5D", cells="KS KH KD", home=(4, 4, 4, 4))


def test_a_board_is_a_value():
    board = Board.from_deal(617, 3)
    assert len({board, pickle.loads(pickle.dumps(board)), copy.deepcopy(board)}) == 1
    assert board != Board.from_deal(617)
    assert board.key() != Board.from_deal(617).key()
    with pytest.raises(AttributeError):
        board.columns = ()


def test_the_three_errors_are_distinct_value_errors():
    errors = {fcgym.InvalidBoardError, fcgym.InvalidMoveError, IllegalMoveError}
    assert [error.__bases__ for error in errors] == [(ValueError,)] * 3


def test_autoplay_runs_before_the_first_move_and_is_written_but_not_counted():
    game = Game(FIVES)
    game.play("1d")
    assert fcgym.format_moves(game.moves) == "2h 3h 1d 1h"
    assert game.length == 1
    assert fcgym.replay(game.start, game.moves) == game.board


def test_undo_redo_and_restart():
    game = Game(FIVES)
    first, second = game.board, game.play("1d")
    assert (game.undo(), game.board, game.undo()) == (True, first, False)
    assert (game.redo(), game.board, game.redo()) == (True, second, False)
    game.undo()
    game.play("12")
    assert not game.redo()
    game.restart()
    assert (game.board, game.length) == (first, 0)


def test_a_card_that_would_bounce_home_cannot_be_taken_back():
    game = Game(FIVES)
    assert all(move.suit is None for move in game.legal_moves())
    with pytest.raises(IllegalMoveError, match="straight home again"):
        game.play("h2c")
    game.autoplay = False
    assert game.play("h2c").cards_home == 17
    game.autoplay = True
    assert game.board.cards_home == 18


@pytest.mark.parametrize("play", [fcgym.replay, fcgym.single_card_moves])
def test_a_written_game_serves_as_a_list_of_moves(play):
    board = Board.from_deal(617)
    moves = fcgym.solve(board).moves
    assert play(board, fcgym.format_moves(moves)) == play(board, moves)


@pytest.mark.parametrize(
    "call",
    [
        Game,
        fcgym.solve,
        fcgym.hint,
        lambda board: fcgym.replay(board, []),
        lambda board: fcgym.single_card_moves(board, []),
        lambda board: fcgym.move_verdicts([board]),
    ],
)
def test_a_deal_number_is_not_taken_for_a_board(call):
    with pytest.raises(TypeError, match="expected a Board, not int"):
        call(617)


def test_batched_calls_take_a_generator_but_not_a_lone_board():
    assert fcgym.move_verdicts(iter([FIVES])) == fcgym.move_verdicts([FIVES]) != []
    with pytest.raises(TypeError, match="a list of Boards"):
        fcgym.move_verdicts(FIVES)


def test_every_board_comes_back_from_a_pickle_and_is_its_own_copy():
    for board in (*varied_boards(20), longest_column_board()):
        assert pickle.loads(pickle.dumps(board)) == board
        assert copy.copy(board) is board
