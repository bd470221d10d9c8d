"""All that the page shows of a game, as plain data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.evaluation.mistakes import bracket_losses, find_mistakes
from fcgym.evaluation.positions import PlayedGames
from fcgym.game.board import Board, card_moved
from fcgym.game.move import Move, unpack
from fcgym.game.rules import Rules

_MOVE_NODES = 100_000
"""For each legal move's verdict. A game has some hundreds of them."""


class Opinion(NamedTuple):
    """What a network makes of a position."""

    probabilities: Array
    estimate: str


class Subject(NamedTuple):
    title: str
    start: Board
    moves: Array
    """Packed, and legal."""
    rules: Rules
    record: Mapping[str, Any]
    """Its line of games.jsonl, or any of `loss`, `illegal_move`, `mistake` and `transcript`."""


def analyse(
    subject: Subject, max_nodes: int, network: Callable[[GameBatch], Opinion] | None = None
) -> dict[str, Any]:
    games = PlayedGames([subject.start], [subject.moves], subject.rules)
    game, length = games.games[0], int(games.lengths[0])
    winnable, lost = (int(each[0]) for each in bracket_losses(games, max_nodes))
    mistake = {}
    if not game.end.is_won:
        (mistake,) = find_mistakes([subject.start], [subject.moves], subject.rules, max_nodes)
        stored = subject.record.get("mistake", {})
        if mistake["kind"] == "unknown" and "index" in stored:  # it may have searched deeper
            mistake = dict(stored)
            winnable = int((game.indices < stored["index"]).sum())
            lost = winnable + 1

    positions = []
    turns = _turns_by_decision(subject.record.get("transcript", ()), length)
    for n in range(length + 1):
        here = games.after([0], [n])
        played = unpack(int(game.moves[game.indices[n]])) if n < length else None
        position = _shown(games.board(0, n), played)
        position["verdict"] = _verdict(n, winnable, lost)
        known = {int(game.actions[n]): _verdict(n + 1, winnable, lost)} if played else {}
        position["moves"] = _legal_moves(here, n >= lost, known, max_nodes)
        position["turns"] = turns[n]
        if network and not here.over[0]:
            _add_opinion(position, network(here))
        positions.append(position)

    has_line = not game.end.is_won and winnable >= 0
    return {
        "title": subject.title,
        "rules": describe_rules(subject.rules),
        "ending": _ending(subject.record, game.end.is_won, length),
        "mistake": mistake,
        "fatal": winnable if "index" in mistake else None,
        "positions": positions,
        "line_from": winnable if has_line else None,
        "line": _winning_line(games.after([0], [winnable]), max_nodes) if has_line else [],
    }


def _verdict(n_decisions: int, winnable: int, lost: int) -> str:
    if n_decisions <= winnable:
        return "solvable"
    return "unsolvable" if n_decisions >= lost else "unknown"


def _shown(board: Board, move: Move | None) -> dict[str, Any]:
    """A board, and the move that is made on it."""
    return {
        "columns": [[*map(str, column)] for column in board.columns],
        "cells": [None if card is None else str(card) for card in board.cells],
        "foundations": board.foundations,
        "played": move and {"move": str(move), **_ends_of(board, move)},
    }


def _ends_of(board: Board, move: Move) -> dict[str, Any]:
    return {"card": str(card_moved(board, move)), "target": move.target}


def _legal_moves(
    game: GameBatch, is_lost: bool, known: Mapping[int, str], max_nodes: int
) -> list[dict[str, Any]]:
    _, actions, children, _ = game.children()
    verdicts: Sequence[str] = ["unsolvable"] * len(actions)
    if not is_lost:
        verdicts = children.solve(min(max_nodes, _MOVE_NODES)).verdicts
    board = game.board(0)
    moves = []
    for action, verdict in zip(actions.tolist(), verdicts, strict=True):
        move = board.move(action)
        verdict = known.get(action, verdict) if verdict == "unknown" else verdict
        entry = {"move": str(move), "action": action, "verdict": verdict}
        moves.append(entry | _ends_of(board, move) | {"played": action in known})
    return moves


def _add_opinion(position: dict[str, Any], opinion: Opinion) -> None:
    position["estimate"] = opinion.estimate
    for move in position["moves"]:
        move["probability"] = round(float(opinion.probabilities[move["action"]]), 4)


def _turns_by_decision(transcript: Sequence[Any], length: int) -> list[list[Any]]:
    turns: list[list[Any]] = [[] for _ in range(length + 1)]
    n_decisions = 0
    for turn in transcript:
        turns[min(n_decisions, length)].append(turn)
        n_decisions += turn["refusal"] is None
    return turns


def _winning_line(game: GameBatch, max_nodes: int) -> list[dict[str, Any]]:
    (win,) = game.solve(max_nodes, short=True)
    if win.verdict != "solvable":
        return []
    line = []
    for action in win.actions:
        line.append(_shown(game.board(0), game.board(0).move(action)))
        game.step(np.array([action]))
    return [*line, _shown(game.board(0), None)]


def _ending(record: Mapping[str, Any], is_won: bool, length: int) -> str:
    if is_won:
        return f"Won in {length} decisions."
    cause = "; ".join(str(record[key]) for key in ("loss", "illegal_move") if record.get(key))
    return f"Lost after {length} decisions: {cause or 'no reason given'}."


def describe_rules(rules: Rules) -> str:
    options = rules.as_options()
    counts = [f"{options.pop('free_cells')} cells", f"{options.pop('ranks')} ranks"]
    switches = [f"{name.replace('_', ' ')} {'on' if on else 'off'}" for name, on in options.items()]
    return ", ".join(counts + switches)
