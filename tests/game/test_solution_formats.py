import contextlib
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import fcgym
from fcgym import Board, GameBatch, InvalidBoardError, InvalidMoveError, read_games
from fcgym.game.formats.deal_list import parse_deal_list
from fcgym.game.replay import env_actions
from tests.samples import INPUTS, mutations

CATALOGUE = (INPUTS / "catalogue-40001.moves").read_text()


def test_a_catalogues_game_is_spelled_out():
    (game,) = read_games(CATALOGUE + " 1h 2h")  # with moves after the win
    assert (game.deal, game.dialect, game.won) == (40001, "catalogue", True)
    assert (
        fcgym.format_moves(game.moves) == (INPUTS / "catalogue-40001.expected").read_text().strip()
    )


@pytest.mark.parametrize(
    ("name", "deal"), [("fc-solve-m", 40007), ("fc-solve-sn", 40007), ("catalogue-40001", 40001)]
)
def test_the_sample_solutions_win(cli, name, deal):
    assert cli("verify", INPUTS / f"{name}.moves", "--deal", deal)[1].startswith("won: ")


@pytest.mark.skipif(not shutil.which("fc-solve"), reason="needs fc-solve")
@pytest.mark.parametrize("flags", ["-m", "-m -sn", "-m -snx", "-p -t -sam", "-p -t -sam -sn"])
def test_fc_solves_real_output_verifies(flags):
    for deal in range(40_001, 40_021):
        board = Board.from_deal(deal)
        output = subprocess.check_output(
            ["fc-solve", "-l", "lg", *flags.split()], input=f"{board}\n", text=True
        )
        (game,) = read_games(output, None if "-p" in flags else deal, take_back=False)
        assert game.won, game.problem
        assert fcgym.replay(board, game.moves).is_won


def test_each_game_of_a_file_gets_its_result_and_can_be_watched(cli):
    ours = fcgym.format_moves(fcgym.solve(Board.from_deal(7)).moves)
    wrong = CATALOGUE.replace(" 75 1c ", " 75 1a ")
    Path("all.txt").write_text(
        f"My games\n\n{CATALOGUE}\n#7 by the solver\n{ours}\n{wrong}#8\n1a oops"
    )
    code, output, _ = cli("verify", "all.txt")
    first, second, third, fourth, total = output.splitlines()
    assert (code, first[:11], second[:7], total) == (
        1,
        "#40001 won:",
        "#7 won:",
        "2 of 4 games won",
    )
    assert re.fullmatch(
        r"#40001 not a solution: move 26 \(1a\) is illegal: .* catalogue dialect\)", third
    )
    assert "line 11: 'oops' is not a move" in fourth
    assert cli("verify", "all.txt", "--deal", 7)[0] == 0
    assert "Deal 40001, all.txt: won" in cli("watch", "--moves", "all.txt", "--text")[1]
    assert "move 5 " in cli("verify", INPUTS / "catalogue-40001.moves", "--dialect", "standard")[1]


def test_a_comment_that_looks_like_a_header_is_still_a_comment():
    moves = [*map(str, fcgym.solve(Board.from_deal(2)).moves)]
    assert read_games("\n".join(["#1 opening", *moves[:9], "#2 the rest", *moves[9:]]), 2)[0].won


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1a 2b", "names no deal"),
        ("#0\n1a", "line 1: a deal number must be"),
        (f"{Board.from_deal(1)}\n====\n", "has boards but no moves"),
        (
            f"{Board.from_deal(1)}\nMove a card from stack 8 to freecell 0",
            "line 11: there is no stack 8",
        ),
    ],
    ids=range(4),
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidMoveError, match=cause):
        read_games(text)


def test_the_env_can_follow_any_win_though_it_ignores_autoplay():
    rng, n_won = random.Random(0), 0
    for deal in range(1, 151):
        start = board = Board.from_deal(deal, ranks=rng.randint(4, 8))
        moves = []
        for _ in range(rng.randrange(60)):
            moves.append(rng.choice(board.legal_moves() or [None]))
            board = board.play(moves[-1]) if moves[-1] else board
        solution, game = fcgym.solve(board), GameBatch.from_boards([start])
        if solution.verdict == "solvable":
            for action in env_actions(start, [*filter(None, moves), *solution.moves]):
                game.step([action])
            assert game.won[0]
            n_won += 1
    assert n_won > 100


@pytest.mark.parametrize(
    "text",
    [
        "11982\n617\n\n1941\n617\n",
        "# impossible?\r\nHard deals\r\n11982  # lost\r\n617 // easy\r\n1941".encode("utf-16"),
        "deal cells\n11982 5\n617 2\n1941 3",
        ",deal,won\n0,11982,False\n1,617,True\n2,1941,True",
        'Game;Notes\n"11,982";lost\n617.0;\n1941;hard, but won',
        "Hard ones\nname\tdeal\n\t11982\nb\t617\nc\t1941",
        "rank deal\n1 11982\n2 617\n3 1941",
        "```csv\ndeal;cells\n11 982;5\n617;2\n1 941;3\n```",
        "1. 11982\n2. 617\n3. 1941",
        "| deal | cells |\n|---|---|\n| 11982 | 5 |\n| 617 | 2 |\n| 1941 | 3 |",
    ],
    ids=range(10),
)
def test_lists_of_deals_as_they_are_published(text):
    assert list(parse_deal_list(text)) == [11982, 617, 1941]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("617\n11,982", "'11,982' could be one number or two columns"),
        ("617 1941 11982", "could be several deals"),
        ("300 hard deals\n617\n1941", "line 1 could be a title"),
        ("617\nTotal: 1", "line 2: 'Total:' is not a deal"),
        ("deal,cells\nNaN,5\n617,2", "line 2: 'NaN' is not a deal"),
        ("deal,cells\n617,2\n,5", "line 3: '' is not a deal"),
        ("week,deal\na,617\nb,1941\n合計,2558", "is the sum of the others"),
        ("week,deal\na,617\nb,1941\nAverage,1279", "line 4: '1279' after 'Average'"),
        ("617\n0", "line 2: '0' is not a deal"),
        ("#617\n#1941", "no deal found"),
    ],
)
def test_a_list_in_doubt_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_deal_list(text)


@pytest.mark.parametrize("mark", [",", ", ", ";", "\t", " ", " | "], ids=repr)
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1941,617", "line 1"),
        ("617,1941", "line 1"),
        ("11982,5/617,2/1941,3", "line 1"),
        ("11982/1941,617", "line 2"),
        ("5/" * 2000 + "1941,617", "line 2001"),
        ("1,11982", "line 1"),
        ("1,11982/3,617", "line 1"),
        ("1,11982,5/2,617,2", "line 1"),
        ("1,11982/2,617/3,617", "line 1"),
        ("1,11982/2,617/3,1941", [11982, 617, 1941]),
        ("Hard ones,/1,11982/2,617", [11982, 617]),
        ("NaN,11982/2,617/3,1941", "line 2"),
        ("0,11982,lost/1,617,won", [11982, 617]),
        ("11982,1/617,2/1941,3", [11982, 617, 1941]),
        ("1,x,3/2,x,1/3,x,1/4,x,3", [1, 2, 3, 4]),
        ("11982,lost after 5 tries/617,0/1941 # 2,3", [11982, 617, 1941]),
    ],
    ids=range(16),
)
def test_with_no_header_several_deals_a_line_need_a_column_that_numbers_the_rows(
    rows, expected, mark
):
    text = rows.replace(",", mark).replace("/", "\n")
    if isinstance(expected, list):
        assert list(parse_deal_list(text)) == expected
    else:
        with pytest.raises(ValueError, match=f"{expected}: .* could be several deals.* header"):
            parse_deal_list(text)


def test_a_row_of_totals_is_no_deal():
    text = (INPUTS / "total-row.csv").read_text()
    for label in ("Total", "Grand Total", "SUM:"):
        assert list(parse_deal_list(text.replace("Total", label))) == [32101, 32102, 32103]
    assert list(parse_deal_list("name,deal\na,1\nb,2\nc,3")) == [1, 2, 3]


def test_a_command_takes_a_long_file_of_deals_and_resumes_only_with_the_same(cli):
    Path("deals.txt").write_text("\n".join(map(str, range(36_001, 32_000, -2))))
    job = ["solve", "--deals", "deals.txt", "--out", "job"]
    assert "solvable    2,001" in cli(*job)[1]
    assert Path("job/job.json").stat().st_size < 1000
    assert cli(*job, "--resume")[0] == 0
    Path("deals.txt").write_text("\n".join(map(str, range(36_002, 32_001, -2))))
    assert "other settings" in cli(*job, "--resume")[2]


def test_fuzzed_solutions_and_lists_raise_only_our_errors():
    spoken = (INPUTS / "fc-solve-m.moves").read_text()[:400]
    for text in (CATALOGUE[:60] * 2, f"{Board.from_deal(40007)}\n{spoken}"):
        for changed in mutations(text, 4, 300):
            with contextlib.suppress(InvalidMoveError, InvalidBoardError):
                read_games(changed)
    for changed in mutations('deal,n\n"1,000",2\n5-9 # a\n617', 5, 1500):
        try:
            parse_deal_list(changed)
        except ValueError as error:
            assert re.search("line [0-9]|no deal found|could be one", str(error))  # noqa: PT017


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "piece", [*" \t\r\n-=:#1[{|,\\", "1 ", "AS ", "AS\n", "#1\n", "Move ", "-- "], ids=repr
)
def test_the_longest_input_of_any_one_piece_is_read_in_one_pass(piece):
    """In the square of its length, each would take from minutes to hours."""
    for read, size in ((Board.parse, 2**16), (read_games, 2**17), (parse_deal_list, 2**18)):
        with contextlib.suppress(ValueError):
            read(piece * (size // len(piece) - 1) + "x")


@pytest.mark.parametrize("header", ["Game #,Moves", "# deal,moves", "Deal # ,Moves"])
@pytest.mark.parametrize("mark", [",", "\t", " "], ids=repr)
@pytest.mark.parametrize("deals", [[1, 2, 3], [11982, 617, 1941]])
def test_a_header_may_hold_a_hash(header, mark, deals):
    rows = [header, *(f"{deal},{80 + i}" for i, deal in enumerate(deals))]
    assert list(parse_deal_list("\n".join(rows).replace(",", mark))) == deals


@pytest.mark.parametrize(
    "text",
    [
        "My deals, hardest first/1941,617,11982",
        "Hard deals, 2024 edition/1941,617/11982,169",
        "1 to 100",
        "# deal numbers/617 1941/169 178",
        "# seed 42/617 1941",
        "# deal, hardest first/617,1941",
        "# one hard deal/617 1941 11982",
        "1 - 100/200 - 300",
        "617 and 1941",
        "1,617/2,617/3,617/4,1941/5,1941/6,1941",
        "1\t11,982/2\t31,465",
    ],
)
def test_a_list_that_could_be_read_in_two_ways_is_refused(text):
    with pytest.raises(ValueError, match="could be several deals"):
        parse_deal_list(text.replace("/", "\n"))


def test_replay_names_an_illegal_move_before_an_unreadable_one():
    with pytest.raises(fcgym.IllegalMoveError, match="move 1 "):
        fcgym.replay(Board.from_deal(617), ["1h", "zz"])
    with pytest.raises(ValueError, match="zz"):
        fcgym.replay(Board.from_deal(617), ["1a", "zz"])


def test_deals_under_such_a_header_may_be_written_as_a_spreadsheet_writes_numbers():
    assert list(parse_deal_list("Game #,Moves\n1E+00,87\n2.0,92\n6.17E+02,5")) == [1, 2, 617]


@pytest.mark.parametrize("text", ["number,moves/617,80,/1941,90,", "id, moves/617,80/1941,90"])
def test_under_any_other_header_the_deals_are_the_first_column(text):
    assert list(parse_deal_list(text.replace("/", "\n"))) == [617, 1941]
