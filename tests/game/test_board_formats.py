import contextlib
import itertools
import json
import random

import pytest

import fcgym
from fcgym import Board, InvalidBoardError
from fcgym.render.text import board_text
from tests.samples import INPUTS, mutations


def names(cards):
    return ["" if card is None else str(card) for card in cards]


def rows_of(board):
    return [names(row) for row in itertools.zip_longest(*board.columns)]


def headed(board, lines):
    return "\n".join([*str(board).splitlines()[:2], *lines])


def screen(board, width=2, between=" ", gap="", ten="T", ruler=False):
    rows = [[*"12345678"]] * ruler + [
        [n.replace("T", ten) or gap for n in row] for row in rows_of(board)
    ]
    return headed(board, (between.join(f"{n:>{width}}" for n in row).rstrip() for row in rows))


def pysol(board):
    home = " ".join(
        f"{s}-{'0A23456789TJQK'[r]}" for s, r in zip("CDHS", board.foundations, strict=True) if r
    )
    cells = " ".join(name or "-" for name in names(board.cells))
    heads = [f"Founds: {home}"] * bool(home) + [f"FC: {cells}"] * (set(board.cells) != {None})
    return "".join(line + "\n" for line in heads + [" ".join(names(c)) for c in board.columns])


def fc_solve(board):
    foundations, _, *columns = str(board).splitlines()
    return "\n".join(
        [foundations, "Freecells:" + "".join(f"{n:>4}" for n in names(board.cells)), *columns]
    )


def solvitaire(board):
    home = [str(card) for card in map(fcgym.Card, range(52)) if board.pile_of(card) == 12]
    piles = {"tableau piles": [*map(names, board.columns)], "cells": names(board.cells)}
    return json.dumps(piles | {"foundations": home}, indent=1).replace('"T', '"10')


FORMS = {
    "screen": screen,
    "wide screen": lambda board: screen(board, between="  "),
    "screen with room for tens": lambda board: screen(board, 3, ten="10"),
    "screen with tens that push": lambda board: screen(board, ten="10"),
    "screen with tabs": lambda board: screen(board, 0, "\t"),
    "spreadsheet": lambda board: screen(board, 0, ","),
    "screen with marks": lambda board: screen(board, gap="--"),
    "numbered screen": lambda board: screen(board, 6, ruler=True),
    "our picture": board_text,
    "our picture in colour": lambda board: f"Deal 1, move 3\n{board_text(board, True)}\n\n> ",
    "PySolFC": pysol,
    "bare columns": lambda board: headed(board, (" ".join(names(c)) for c in board.columns)) + "\n",
    "labelled": lambda b: headed(
        b, (f"Column {i}: {', '.join(names(c))}" for i, c in enumerate(b.columns, 1))
    ),
    "numbered from 0": lambda b: headed(
        b, (f"{i}) {' '.join(names(c))}" for i, c in enumerate(b.columns))
    ),
    "aces as 1": lambda board: str(board).replace("A", "1"),
    "fc-solve": fc_solve,
    "Solvitaire": solvitaire,
}


@pytest.fixture(scope="module")
def positions():
    """Every position of whole games: the solver's wins, and random play."""
    rng, boards = random.Random(0), []
    for deal in range(1_000_001, 1_000_015):
        start = Board.from_deal(deal)
        boards += itertools.accumulate(fcgym.solve(start).moves, Board.play, initial=start)
        for _ in range(30):
            if legal := start.legal_moves():
                boards.append(start := start.play(rng.choice(legal)))
    return boards


@pytest.mark.parametrize("form", FORMS)
def test_positions_from_whole_games_are_read_back_and_never_misread(form, positions):
    read = 0
    for board in positions:
        text = FORMS[form](board)
        with contextlib.suppress(InvalidBoardError):
            assert Board.parse(text) == board, text
            read += 1
    assert read >= 0.97 * len(positions)


@pytest.mark.parametrize(
    "path", sorted([*INPUTS.glob("*.board"), *INPUTS.glob("*.json")]), ids=lambda p: p.name
)
def test_the_sample_inputs_give_their_boards(path):
    board, own = Board.parse(path.read_bytes()), path.with_suffix(".expected")
    if path.stem == "cells-by-position":
        assert fcgym.replay(board, path.with_suffix(".moves").read_text()).is_won
    else:
        assert (
            str(board)
            == (own if own.exists() else INPUTS / "deal-40007.expected").read_text().strip()
        )


TWO_READINGS = "Foundations: C-Q D-Q H-Q S-J\nKS KH QS\nKC KD\n"


def test_a_text_with_two_readings_is_refused_and_a_flag_settles_it(cli, tmp_path):
    (tmp_path / "b.txt").write_text(TWO_READINGS)
    code, _, errors = cli("solve", "b.txt")
    assert (code, "could be rows or columns" in errors, "--layout rows" in errors) == (
        2,
        True,
        True,
    )
    assert cli("solve", "b.txt", "--layout", "rows")[0] == 0
    heights = [
        [*map(len, Board.parse(TWO_READINGS, layout=way).columns[:3])]
        for way in ("rows", "columns")
    ]
    assert heights == [[2, 2, 1], [3, 2, 0]]


def test_a_line_can_hold_a_deck_or_columns():
    board = Board.from_deal(40007)
    deck, columns = (
        [n for row in rows_of(board) for n in row],
        [" ".join(names(c)) for c in board.columns],
    )
    for text in (
        "".join(deck),
        "Deal 40007\n" + ",".join(deck),
        " / ".join(columns),
        str([*map(names, board.columns)]),
    ):
        assert Board.parse(text) == board
    assert Board.parse(" ".join(columns), layout="columns") == board


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda text: text.replace("JC 4S KC    6C", "JC 4S KC" + " " * 17 + "6C"),
            "line 9: its cards do not line up",
        ),
        (
            lambda text: text.replace("5H 7H", "   7H").replace("KC    6C", "KC 5H 6C"),
            "line 9: 5H has a gap above",
        ),
        (
            lambda _: '{"tableau piles": [["AS", 7], [], [], [], [], [], [], []]}',
            "7.* is not a card",
        ),
        (lambda _: '{"stock": ["AS"]}', "'stock' has cards, but is not a list of 8 columns"),
        (lambda _: '{"a": ' * 9000, "not valid JSON"),
        (lambda _: "C1: AS\nC1: 2S", "line 2: each column needs a number of its own"),
    ],
)
def test_anything_else_is_refused_with_its_cause(change, cause):
    with pytest.raises(InvalidBoardError, match=cause):
        Board.parse(change((INPUTS / "screen-after-one-move.board").read_text()))


@pytest.mark.parametrize("form", FORMS)
def test_fuzzed_forms_raise_only_our_error(form, positions):
    for changed in mutations(FORMS[form](positions[50]), 3, 150):
        with contextlib.suppress(InvalidBoardError):
            Board.parse(changed)
