"""The few rules that cover many forms of boards and lists."""

import itertools
import json

import numpy as np
import pytest

import fcgym
from fcgym import Board, GameBatch, InvalidBoardError
from fcgym.game.formats.deal_list import parse_deal_list
from tests.samples import INPUTS

START = Board.from_deal(40417)
MIDDLE = fcgym.replay(START, fcgym.solve(START).moves[:25])


def suit_first(card):
    return f"{'CDHS'[card.suit]}{card.rank}"


def columns(board, name=str, label=""):
    lines = (f"{label.format(i)}{' '.join(map(name, c))}" for i, c in enumerate(board.columns, 1))
    return "\n".join(lines)


def rows(board, name=str, label=""):
    laid = enumerate(itertools.zip_longest(*board.columns), 1)
    return "\n".join(
        label.format(i) + " ".join(f"{'' if c is None else name(c):3}" for c in row)
        for i, row in laid
    )


def headed(board, text):
    return "\n".join([*str(board).splitlines()[:2], text])


def as_json(board, foundations):
    cells = [None if card is None else suit_first(card) for card in board.cells]
    state = {
        "piles": [[*map(str, c)] for c in board.columns],
        "freeCells": cells,
        "home": foundations,
    }
    return json.dumps({"id": 7, "tags": ["easy"], "state": state})


FORMS = {
    "suit first": lambda b: headed(b, columns(b, suit_first, ": ")),
    "suit first, labelled": lambda b: headed(b, columns(b, suit_first, "C{}: ")),
    "suit first, in rows": lambda b: headed(b, rows(b, suit_first)),
    "suit and letter": lambda b: headed(b, columns(b, lambda card: str(card)[::-1], ": ")),
    "ranks as numbers": lambda b: headed(b, columns(b, lambda c: f"{c.rank}{str(c)[1]}", ": ")),
    "any word": lambda b: headed(b, columns(b, label="Spalte ")),
    "any word and a colon": lambda b: headed(b, columns(b, label="cascade: ")),
    "any word and a number": lambda b: headed(b, columns(b, label="Colonne {}: ")),
    "colon rows": lambda b: headed(b, rows(b, label=": ")),
    "numbered rows": lambda b: headed(b, rows(b, label="Row {}: ")),
    "JSON with ranks": lambda b: as_json(b, b.foundations[::-1]),
    "JSON with ranks as text": lambda b: as_json(b, [*map(str, b.foundations)]),
    "JSON with suits": lambda b: as_json(b, dict(zip("cdhs", b.foundations, strict=True))),
}


@pytest.mark.parametrize("board", [START, MIDDLE], ids=["start", "middle"])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_is_read(form, board):
    assert Board.parse(FORMS[form](board)) == board


def test_a_card_that_looks_like_a_label_is_a_card():
    for deal in range(1, 40):
        board = Board.from_deal(deal)
        assert (
            Board.parse(columns(board, suit_first)) == Board.parse(rows(board, suit_first)) == board
        )


def test_foundations_that_do_not_fit_the_other_cards_are_refused():
    with pytest.raises(InvalidBoardError, match="missing"):
        Board.parse(as_json(MIDDLE, [1, 0, 0, 0]))


def test_an_unlabelled_top_row_is_never_taken_for_cards():
    n_doubts = 0
    for deal in range(1, 20):
        start = Board.from_deal(deal)
        for board in itertools.accumulate(
            fcgym.solve(start).moves[:-20], Board.play, initial=start
        ):
            tops = [4 * r - 4 + suit if r else None for suit, r in enumerate(board.foundations)]
            names = ["--" if c is None else str(fcgym.Card(c)) for c in (*board.cells, *tops)]
            try:
                assert Board.parse(f"{'  '.join(names)}\n{rows(board)}") == board
            except InvalidBoardError as refusal:
                n_doubts += "could be the cells and foundations" in str(refusal)
    assert n_doubts > 500


def test_a_first_column_that_ends_in_aces_is_no_top_row():
    deals = GameBatch.from_deals(range(1, 32001), autoplay=False)
    piles, places = deals.observe("compact")[:, :4].T
    (rows_with_aces,) = np.nonzero(((piles == 0) & (places >= 4)).sum(axis=0) == 3)
    assert len(rows_with_aces)
    for board in deals.take(rows_with_aces).boards:
        assert Board.parse(columns(board)) == board


def test_forms_seen_in_public_files_give_their_results(cli):
    inputs = INPUTS / "forms"
    for name in ("suit-first.board", "colon-rows.board", "word-labels.board", "cascades.json"):
        assert Board.parse((inputs / name).read_bytes()) == START
    with pytest.raises(InvalidBoardError, match="line 1 could be the cells and foundations"):
        Board.parse((inputs / "top-row.board").read_bytes())
    for name in ("longest-run.moves", "three-cells.moves"):
        assert cli("verify", inputs / name)[1].startswith("won: ")
    assert list(parse_deal_list((inputs / "status-first.deals").read_bytes())) == [
        40417,
        40418,
        40419,
    ]


def test_a_header_gives_a_game_its_cells():
    moves = fcgym.format_moves(fcgym.solve(Board.from_deal(2, 2)).moves)
    (game,) = fcgym.read_games(f"#2 Attempt: 1 NumFcs=2\n{moves}")
    assert (game.won, game.start.free_cells) == (True, 2)


@pytest.mark.parametrize(
    "text",
    [
        'deal,note\n617,"first line\n5 is no deal"\n1941,"see #3, ""or"" 4"',
        '617;"first line\r\n\r\n5 is no deal"\r\n1941;',
        "Solved ones\nS\t617\nInt\t1941",
        "Deal 617\nDeal 1941",
        "status,number,note\nwon,617,easy\nlost,1941,",
        '617 # the "hard one\n1941 # a 5" screen',
        "1.\xa0617\r2.\xa01941",
        "6.17E+02\n1.9410E+03",
        "617\n1941,a note",
        "Some deals\r\n617\r\n\r\n1941\r\n617",
        b"617\x96617\n1941\xa0",
    ],
    ids=range(11),
)
def test_the_deals_are_the_one_column_of_numbers(text):
    assert list(parse_deal_list(text)) == [617, 1941]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("S,617,3\nS,1941,2", "several columns of numbers"),
        (
            '617,fine\n1941,"never closed\n11982,x',
            "the quote before .never closed.* is never closed",
        ),
        ("S\t617\nS\tlater\nS\t1941", "line 2: 'later' is not a deal"),
        ("617\n1.23457E+09", "line 2: '1.23457E.09' is not a deal"),
        ("5\n" * 600_000 + "oops", "line 600001: 'oops'"),
    ],
    ids=range(5),
)
def test_a_doubt_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_deal_list(text)


def test_an_escape_that_was_typed_is_no_space():
    from fcgym_agents.training.config_files import parse_yaml

    with pytest.raises(fcgym.InvalidMoveError):
        fcgym.parse_moves(r"1a\xa02b")
    assert parse_yaml(r"start_from: runs\xa0", "config") == {"start_from": r"runs\xa0"}
    assert parse_yaml("```yaml\nsteps:\xa05\n```", "config") == {"steps": 5}
