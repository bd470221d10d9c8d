import random
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest

import fcgym
from fcgym import Board, IllegalMoveError, Move
from fcgym.game.board import board_at, child_positions
from tests import oracle
from tests.samples import ONE_SEED_AND_SLOW_ONES, board_with, reference_data, varied_boards

EDGE_DEALS = [1, 11982, 999999, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**33 - 1]


@pytest.mark.parametrize("deal", EDGE_DEALS)
def test_deals_follow_the_formula(deal):
    assert oracle.of(Board.from_deal(deal)) == oracle.deal(deal)


@pytest.mark.skipif(not shutil.which("make-microsoft-freecell-board"), reason="needs fc-solve")
@pytest.mark.parametrize("deal", EDGE_DEALS)
def test_deals_match_fc_solves_generator(deal):
    text = subprocess.check_output(["make-microsoft-freecell-board", "-t", str(deal)])
    assert Board.from_deal(deal) == Board.parse(text)


@pytest.mark.parametrize("deal", [0, -1, 2**33, 1.0, "1", True, None])
def test_other_deal_numbers_are_refused(deal):
    with pytest.raises(ValueError, match="deal number must be a whole number from 1 to 8589934591"):
        Board.from_deal(deal)


def test_fewer_ranks_are_lifted_out_of_the_dealt_columns():
    board = Board.from_deal(617, ranks=4)
    kept = [tuple(c for c in column if c.rank > 9) for column in Board.from_deal(617).columns]
    assert (board.columns, board.foundations) == (tuple(kept), (9, 9, 9, 9))


def test_the_worked_opening_replays():
    text = reference_data("example-game.md").read_text()
    start, end = map(Board.parse, re.findall(r"```\n(.*?)```", text, re.DOTALL))
    moves = fcgym.parse_moves(re.search(r"after `(.*?)`", text)[1])
    assert fcgym.replay(start, moves) == end


@pytest.mark.parametrize("seed", ONE_SEED_AND_SLOW_ONES)
def test_kernels_agree_with_the_oracle(seed):
    """The four seeds make over 100,000 positions."""
    rng, met = random.Random(seed), Counter()
    for board in varied_boards(1400, seed):
        take_back, autoplay = rng.random() < 0.7, rng.random() < 0.3
        board = board.autoplay() if autoplay else board
        expected = oracle.actions(oracle.of(board), take_back, autoplay)
        _, actions, after = child_positions(
            board._position, fcgym.Rules(autoplay=autoplay, take_back=take_back)
        )
        assert actions.tolist() == sorted(expected), board
        met["positions"] += 1
        if expected:
            index = rng.randrange(len(actions))
            child, card = board_at(after, index), int(actions[index]) // 5
            assert oracle.of(child) == expected[actions[index]], board
            assert child == Board(*expected[actions[index]])  # the redundant fields too
            pile = board.pile_of(card)
            met["take-backs"] += pile == 12
            met["to an empty column"] += actions[index] % 5 == 2
            met["long runs"] += pile < 8 and card in board.columns[pile][:-3]
    assert met["positions"] > 25_000
    assert min(met.values()) > 100, met


def test_autoplay_agrees_with_the_oracle():
    for board in varied_boards(200):
        assert oracle.of(board.autoplay()) == oracle.autoplayed(oracle.of(board))


def test_play_accepts_exactly_what_the_rules_allow():
    written = [Move(a, b) for a in range(12) for b in range(13)]
    written += [Move(12, b, suit=suit) for b in range(13) for suit in range(4)]
    written += [Move(a, b, n) for a in range(8) for b in range(8) for n in (2, 3, 5)]
    for board in list(varied_boards(120))[::25]:
        state, reached = oracle.of(board), set()
        for move in written:
            try:
                reached.add(oracle.of(board.play(move)))
            except IllegalMoveError:
                continue
        allowed = list(oracle.allowed(state, True))
        assert reached <= {oracle.moved(state, *each) for each in allowed}
        assert reached >= {oracle.moved(state, *each) for each in allowed if len(each[0]) <= 3}


def test_moves_actions_and_notation_round_trip():
    for board in varied_boards(20):
        moves = board.legal_moves()
        actions = [board.action(move) for move in moves]
        assert actions == sorted(oracle.actions(oracle.of(board), autoplay=False))
        assert [board.move(np.int64(action)) for action in actions] == moves
        assert fcgym.parse_moves(fcgym.format_moves(moves)) == moves


def test_each_supermove_expands_into_legal_single_card_moves():
    longest = 0
    long_run = "KS QH JS TH 9S 8H 7S 6H 5S 4H 3S"
    roomy = [board_with(long_run, "", "", "", free_cells=n, home=(8, 8, 3, 2)) for n in range(4)]
    roomy = [board.play("12v2") for board in roomy] + roomy
    for board in [*varied_boards(60), *roomy]:
        for move in board.legal_moves(take_back=False):
            if max(move.source, move.target) >= 8:
                continue
            state = oracle.of(board)
            for single in fcgym.single_card_moves(board, [move]):
                source = single.source
                card = state.columns[source][-1] if source < 8 else state.cells[source - 8]
                assert ((card,), single.target) in oracle.allowed(state, False)
                state = oracle.moved(state, (card,), single.target)
            assert state == oracle.of(board.play(move))
            longest = max(
                longest, len(state.columns[move.target]) - len(board.columns[move.target])
            )
    assert longest == 10


RUN = board_with("9S 8H 7S 6H 5S 4H", "", "TH", cells="KC KD", home=(2, 2, 2, 2))
FULL = board_with("5S", "6C", "7H", cells="KC KD KH KS", home=(3, 3, 3, 3))


@pytest.mark.parametrize(
    ("board", "move", "reason"),
    [
        (RUN, "12v6", "6 cards, but only 3 can move to an empty column"),
        (RUN, "21", "column 2 is empty"),
        (RUN, "12v7", "column 1 does not hold 7 cards"),
        (RUN, "1a", "cell a already holds KC"),
        (RUN, "hcs", "only to a column"),
        (FULL, "12", "5S cannot go on 6C: same colour"),
        (FULL, "13", "5S cannot go on 7H: wrong rank"),
        (FULL, "1a", "the cells are full"),
        (FULL, "1h", "its foundation needs 4S"),
        (Board.from_deal(1, 2), "1c", "there is no cell c: this game has 2"),
        (Board.from_deal(1), "h1s", "the foundation of spades is empty"),
    ],
)
def test_an_illegal_move_says_why(board, move, reason):
    with pytest.raises(IllegalMoveError, match=reason):
        board.play(move)


def test_six_cards_move_onto_a_card_with_two_cells_and_an_empty_column():
    assert len(RUN.play("13").columns[2]) == 7


def test_take_back_can_be_switched_off():
    assert RUN.play("h2s").foundations == (2, 2, 2, 1)
    with pytest.raises(IllegalMoveError, match="take-back is off"):
        RUN.play("h2s", take_back=False)


def test_a_pointless_move_is_allowed_but_is_no_action():
    assert RUN.play("32").key() == RUN.play("ac").key() == RUN.key()
    assert RUN.play("32") != RUN
    with pytest.raises(IllegalMoveError, match="changes nothing"):
        RUN.action("ac")
