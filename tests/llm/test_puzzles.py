import hashlib
import json
import re
from pathlib import Path

import pytest

import fcgym
from fcgym import Board
from fcgym.llm import puzzles, reward, score
from fcgym.llm.generate import search_block
from tests.samples import FIXTURES, INPUTS

KINDS = ("plan", "move", "verdict")


def board_of(puzzle):
    return Board.parse(puzzle["board"], puzzle["free_cells"])


def can_be_won(board):
    return {"solvable": True, "unsolvable": False}[fcgym.solve(board, take_back=False).verdict]


@pytest.mark.parametrize("level", range(1, 11))
@pytest.mark.parametrize("kind", KINDS)
def test_every_label_is_what_the_solver_proves(kind, level):
    made = json.loads(json.dumps(puzzles(kind, level, count=4, seed=level)))
    assert len({board_of(puzzle).key() for puzzle in made}) == 4
    for puzzle in made:
        board = board_of(puzzle)
        assert score(puzzle, puzzle["answer"]) == 1
        assert score(puzzle, None) == score(puzzle, f"<think>{puzzle['answer']}") == 0
        assert can_be_won(board) == (puzzle["answer"] != r"\boxed{no}")
        assert "No card moves by itself" in puzzle["prompt"][0]["content"]
        if kind == "move":
            moves = board.legal_moves(take_back=False)
            scores = [score(puzzle, rf"\boxed{{{move}}}") for move in moves]
            assert scores == [can_be_won(board.play(move)) for move in moves]
            assert 0 < 2 * sum(scores) <= len(moves)
            for child in map(board.play, moves):
                assert board.key() not in {child.play(m).key() for m in child.legal_moves(False)}
    if kind == "verdict":
        assert sum(puzzle["answer"] == r"\boxed{yes}" for puzzle in made) == 2


def test_a_seed_fixes_the_puzzles_in_every_release():
    made = [p for kind in KINDS for p in puzzles(kind, level=5, count=4, seed=0, split="test")]
    facts = json.dumps([[puzzle["board"], puzzle["answer"]] for puzzle in made])
    assert hashlib.sha256(facts.encode()).hexdigest()[:12] == "5043f73cac62"
    assert puzzles("move", 5, 2, 0, "test") == made[4:6] != puzzles("move", 5, 2, 1, "test")


def test_the_splits_share_no_deal_with_each_other_or_with_the_public_solutions():
    train, test = ([p["deal"] for p in puzzles("plan", 1, 300, split=s)] for s in ("train", "test"))
    assert max(fcgym.Deals.parse("hard")) < min(test) <= max(test) < min(train)
    assert len({*train, *test}) == 600


def test_a_plan_earns_for_the_cards_that_go_home_before_its_first_illegal_move():
    (puzzle,) = puzzles("plan", 4, 1)
    start, moves = board_of(puzzle), re.findall(r"\w+", puzzle["answer"])[1:]
    gone = fcgym.replay(start, moves[:-5]).cards_home - start.cards_home
    part = rf"\boxed{{{', '.join([*moves[:-5], 'h1s', *moves[-5:]])}}}"
    assert 0 < score(puzzle, part) == 0.5 * gone / 28 < 0.5
    numbered = "\n".join(f"{number}. {move}" for number, move in enumerate(moves, 1))
    for reply in (numbered, f"<answer>{numbered}</answer>", json.dumps({"moves": moves})):
        assert score(puzzle, reply) == 1


def test_hedging_does_not_pay():
    (move,), (verdict,) = puzzles("move", 3, 1), puzzles("verdict", 3, 1)
    every = fcgym.format_moves(board_of(move).legal_moves(take_back=False))
    for reply in (every, rf"\boxed{{{every}}}"):
        assert score(move, reply) == 0
    for reply in ("yes no", r"\boxed{yes or no}"):
        assert score(verdict, reply) == 0


def test_only_the_last_mark_counts():
    (verdict,) = puzzles("verdict", 3, 1)
    wrong = r"\boxed{no}" if verdict["winnable"] else r"\boxed{yes}"
    assert score(verdict, f"{wrong} Wait, I take that back. {verdict['answer']}") == 1
    assert score(verdict, f"{verdict['answer']} Wait, I take that back. {wrong}") == 0


def test_replies_in_the_forms_that_models_write_get_their_scores():
    cases = [*map(json.loads, (INPUTS / "puzzle-replies.jsonl").read_text().splitlines())]
    assert [score(case["puzzle"], case["reply"]) for case in cases] == [c["score"] for c in cases]


def test_stored_puzzles_score_as_their_labels_say():
    lines = (FIXTURES / "e05b396/puzzles.jsonl").read_text().splitlines()
    assert {score(puzzle, puzzle["answer"]) for puzzle in map(json.loads, lines)} == {1}


def test_any_empty_cell_is_as_good_as_the_first():
    (puzzle,) = puzzles("move", 1, 1)
    puzzle |= {"board": str(Board.from_deal(1)), "free_cells": 4, "winning_moves": "1a"}
    assert [score(puzzle, move) for move in ("1a", "1b", "1d", "2a")] == [1, 1, 1, 0]


def test_reward_takes_what_trl_gives_it():
    made = [puzzle for kind in KINDS for puzzle in puzzles(kind, count=1)]
    columns = {key: [puzzle[key] for puzzle in made] for key in made[0]}
    columns |= {"prompts": columns.pop("prompt"), "trainer_state": None, "completion_ids": []}
    chats = [[{"role": "assistant", "content": answer}] for answer in columns["answer"]]
    assert reward(chats, **columns) == reward(completions=columns["answer"], **columns) == [1.0] * 3
    parts = [[{"content": [{"type": "text", "text": answer}]}] for answer in columns["answer"]]
    assert reward(parts, **columns) == [1.0] * 3
    assert reward(["", None, [{"role": "assistant", "content": None}]], **columns) == [0.0] * 3


def test_the_command_writes_the_same_lines_and_names_bad_input(cli):
    flags = ["puzzles", "--kind", "move", "--level", 2, "--count", 3, "--out", "a.jsonl"]
    assert cli(*flags)[0] == 0
    assert [*map(json.loads, Path("a.jsonl").read_text().splitlines())] == puzzles("move", 2, 3)
    assert "already exists" in cli(*flags)[2]
    assert "level must be a whole number from 1 to 10" in cli(*flags[:4], 11)[2]
    assert "from 0 to 10000" in cli(*flags[:3], "--split", "test", "--count", "1e5")[2]


def test_a_range_of_levels_gives_the_same_file_on_two_workers_and_after_a_stop(cli, monkeypatch):
    flags = ["puzzles", "--kind", "verdict", "--level", "1-2", "--count", 20]
    assert cli(*flags, "--workers", 2, "--out", "two.jsonl")[0] == 0
    made = [*map(json.loads, Path("two.jsonl").read_text().splitlines())]
    assert made == puzzles("verdict", 1, 20) + puzzles("verdict", 2, 20)

    levels = []

    def until_level_2(block):
        levels.append(block[1])
        if block[1] == 2 and levels.count(2) == 1:
            raise KeyboardInterrupt
        return search_block(block)

    monkeypatch.setattr("fcgym.datasets.puzzles.search_block", until_level_2)
    assert cli(*flags, "--out", "cut.jsonl")[0] == 130
    assert not Path("cut.jsonl").exists()
    assert cli(*flags, "--out", "cut.jsonl", "--resume")[0] == 0
    assert Path("cut.jsonl").read_bytes() == Path("two.jsonl").read_bytes()
    assert levels == sorted(levels)
