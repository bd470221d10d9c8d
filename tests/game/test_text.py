import contextlib
import itertools
import re

import pytest

from fcgym import Board, InvalidBoardError, InvalidMoveError, Move, format_moves, parse_moves
from tests.samples import board_with, longest_column_board, mutations, reference_data, varied_boards

DEAL = Board.from_deal(24)
PLAIN = "\n".join(" ".join(map(str, column)) for column in DEAL.columns)
ROWS = "\n".join(
    " ".join(str(card) for card in row if card is not None)
    for row in itertools.zip_longest(*DEAL.columns)
)
MIDDLE = board_with("TS 9H", "", "KD", cells="TC QH", home=(3, 4, 3, 4))


def with_symbols(text, selector=""):
    symbols = dict(zip("CDHS", "♣♦♥♠", strict=True))
    return re.sub(r"(?<=\b\w)[CDHS]\b", lambda found: symbols[found[0]] + selector, text)


SPELLINGS = {
    "ten": lambda text: text.replace("T", "10"),
    "lower case": str.lower,
    "symbols": with_symbols,
    "emoji": lambda text: with_symbols(text, "\ufe0f"),
    "commas": lambda text: text.replace(" ", ", "),
    "semicolons": lambda text: text.replace(" ", ";"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "non-breaking spaces": lambda text: text.replace(" ", "\xa0"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no BOM": lambda text: text.encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "title": lambda text: "FreeCell deal #24\n" + text,
    "blank lines": lambda text: f"\n \n{text}\n\n\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("text", "board"), [(PLAIN, DEAL), (ROWS, DEAL), (str(MIDDLE), MIDDLE)])
def test_boards_as_people_type_them(text, board, spelling):
    assert Board.parse(SPELLINGS[spelling](text)) == board


def test_boards_round_trip():
    for board in [*varied_boards(30), longest_column_board()]:
        assert Board.parse(str(board), board.free_cells) == board


def test_the_reference_boards_load_or_are_refused():
    valid, invalid = (list(reference_data(f"boards/{k}").iterdir()) for k in ("valid", "invalid"))
    assert valid
    assert invalid
    for path in valid:
        board = Board.parse(path.read_bytes())
        assert Board.parse(str(board)) == board
    for path in invalid:
        with pytest.raises(InvalidBoardError, match="line"):
            Board.parse(path.read_bytes())


def test_a_blank_line_is_an_empty_column_unless_that_is_in_doubt():
    bare = re.sub(r"(?m)^: ?", "", str(MIDDLE))
    assert Board.parse(bare) == MIDDLE
    with pytest.raises(InvalidBoardError, match="in doubt which blank lines are empty columns"):
        Board.parse(bare.replace("KD\n", "KD\n\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("5H", "4C"), r"line 2: 4C is doubled \(also in line 1\); 5H is missing"),
        (ROWS.replace("2C", "4C"), r"line 2: 4C is doubled \(also in line 1\); 2C is missing"),
        (PLAIN.replace("5H ", ""), "5H is missing"),
        (PLAIN.replace("9S", "9X"), "line 3: '9X' is not a card"),
        (PLAIN.replace("5H ", "").replace("2H", "2H 5H"), "line 1: this column cannot arise"),
        (PLAIN + "\n" * 65536, "over 64 KiB"),
        (PLAIN + "\n:", "line 9: a ninth column"),
        ("", "no board found"),
    ],
    ids=range(8),
)
def test_a_bad_board_names_the_line_and_the_cause(text, message):
    with pytest.raises(InvalidBoardError, match=message):
        Board.parse(text)


def test_the_number_of_cells_is_never_guessed():
    assert Board.parse("Freecells: - -\n" + PLAIN).free_cells == 4
    with pytest.raises(InvalidBoardError, match="line 2: QH is in cell 2, but this game has 1"):
        Board.parse(str(MIDDLE), free_cells=1)


@pytest.mark.parametrize(
    "text",
    [
        "12 3a 26vb h3s",
        "12,3A,\r\n26VB; H3S\n",
        "1. 12\n2. 3a\n3. 26vb\n4. h3s",
        "1) 12 2) 3a 3)26vb 4: h3♠",
        "1 12\n2 3a\n3 26vb\n4 h3s",
        "# a comment\n12 3a 26vb h3s".encode("utf-16"),
    ],
)
def test_move_lists_as_people_type_them(text):
    assert parse_moves(text) == [Move(0, 1), Move(2, 8), Move(1, 5, 11), Move(12, 2, suit=3)]


@pytest.mark.parametrize("word", ["1", "19", "h3", "13s", "1av2", "12v0", "12ve", "move"])
def test_an_unreadable_move_names_its_line(word):
    with pytest.raises(InvalidMoveError, match=f"line 2: '{word}' is not a move"):
        parse_moves(f"12 3a\n{word} 4h")


@pytest.mark.parametrize("text", [PLAIN, ROWS, str(MIDDLE)], ids=["plain", "rows", "middle"])
def test_fuzzed_boards_raise_only_our_error(text):
    for changed in mutations(text, 1):
        with contextlib.suppress(InvalidBoardError):
            board = Board.parse(changed)
            assert Board.parse(str(board)) == board


def test_fuzzed_move_lists_raise_only_our_error():
    for changed in mutations("1. 12 3a\n2. 26vb h3s, ah", 2):
        with contextlib.suppress(InvalidMoveError):
            moves = parse_moves(changed)
            assert parse_moves(format_moves(moves)) == moves


def test_windows_own_spaces_and_dashes_are_read():
    text = "Partie n°3\n" + str(MIDDLE).replace(" ", "\xa0").replace("-", "\u2013")
    assert Board.parse(text.encode("cp1252")) == MIDDLE


@pytest.mark.timeout(60)
def test_a_megabyte_of_carriage_returns_is_read_in_one_pass():
    """In the square of its length, this would take many minutes."""
    assert parse_moves("\r" * 1_000_000 + "1a") == [Move(0, 8)]
