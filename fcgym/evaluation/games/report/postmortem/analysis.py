"""Everything that the page shows about a game, as plain data. The page's script replays it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
import numpy as np

from fcgym.evaluation.games.replay import PlayedGame
from fcgym.evaluation.games.report.postmortem.subject import Subject
from fcgym.game.move import format_packed, parse_packed
from fcgym.game.rules import Rules

_FIRST_NODES = 1000
"""The budget of the first search of each move. Unsettled moves get more in later passes."""
_REPORT_ROUNDS, _REPORT_BUDGET = (_FIRST_NODES, 5000, 20_000), 120_000
_FULL_ROUNDS, _FULL_BUDGET = (_FIRST_NODES, 10_000, 100_000), 4_000_000
_BOARD_BEGINS = "Foundations: "


def analyse(
    subject: Subject, max_nodes: int | None = None, progress: Callable[[int], None] = lambda _: None
) -> dict[str, Any]:
    """The page's data for one game. `progress` is called with a percentage.

    Given `max_nodes`, the legal moves of every position get verdicts. Otherwise only the moves of
    the position before the fatal move do.
    """
    game, start = subject.game, subject.game.start
    if subject.lost_from is None:
        subject = subject._replace(lost_from=game.length + 1)
    ending = f"Lost after {game.length} decisions: {subject.cause or 'no reason given'}."
    line = None
    if subject.line is not None:
        line = PlayedGame(game.board(subject.n_winnable - 1), parse_packed(subject.line))
    return {
        "title": subject.title,
        "rules": describe_rules(subject.rules),
        "is_won": game.end.is_won,
        "ending": f"Won in {game.length} decisions." if game.end.is_won else ending,
        "columns": [" ".join(map(str, column)) for column in start.columns],
        "cells": [None if card is None else str(card) for card in start.cells],
        "foundations": start.foundations,
        **_moves_of(game),
        "winnable_before": subject.n_winnable,
        "lost_from": subject.lost_from,
        "mistake": msgspec.to_builtins(subject.mistake),
        "line": line and _moves_of(line),
        "legal": _legal_moves(subject, line, max_nodes, progress),
        "estimate": subject.estimate,
        "values": subject.values,
        "chances": subject.chances,
        "turns": _turns(subject.transcript or ()),
    }


def _moves_of(game: PlayedGame) -> dict[str, Any]:
    return {"moves": format_packed(game.moves), "decisions": game.indices.tolist()}


def _legal_moves(
    subject: Subject,
    line: PlayedGame | None,
    max_nodes: int | None,
    progress: Callable[[int], None],
) -> dict[int, dict[int, str]]:
    """The verdict after each legal action, by position. Later positions are searched first."""
    game, last_winnable = subject.game, subject.n_winnable - 1
    numbers = np.arange(game.length + 1)
    if max_nodes is None:
        numbers = numbers[(numbers == last_winnable) & (numbers + 1 == subject.lost_from)]
        numbers = numbers[numbers < game.length]
    rows, actions, children, _ = game.games(numbers, subject.rules).children()
    parents = numbers[rows]
    is_played = actions == np.append(game.actions, -1)[parents]
    is_beside_fatal = parents == last_winnable
    verdicts = np.where(parents + is_played >= subject.lost_from, "unsolvable", "unknown")
    verdicts[is_played & (parents < last_winnable)] = "solvable"
    if line and line.length:
        verdicts[is_beside_fatal & (actions == line.actions[0])] = "solvable"

    rounds, budget = [(nodes, is_beside_fatal) for nodes in _REPORT_ROUNDS], _REPORT_BUDGET
    if max_nodes:
        rounds.append((min(_FULL_ROUNDS[-1], max_nodes), is_beside_fatal))
        rounds += [(min(nodes, max_nodes), parents >= 0) for nodes in _FULL_ROUNDS]
        budget = _FULL_BUDGET
    n_searched = 0
    for nodes, is_chosen in rounds:
        for row in np.flatnonzero(is_chosen & (verdicts == "unknown"))[::-1].tolist():
            if n_searched > budget and nodes > _FIRST_NODES:
                break
            found = children.take([row]).solve(nodes)
            verdicts[row] = found.verdicts[0]
            n_searched += int(found.nodes[0])
            progress(min(100 * n_searched // budget, 99))
    progress(100)

    legal: dict[int, dict[int, str]] = {number: {} for number in numbers.tolist()}
    for parent, action, verdict in zip(parents.tolist(), actions.tolist(), verdicts, strict=True):
        legal[parent][action] = str(verdict)
    return legal


def _turns(transcript: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The transcript's turns, each with its position. Text before the board is stored once."""
    preambles: dict[str, int] = {}
    turns = []
    n_decisions = 0
    for turn in transcript:
        cut = max(turn["prompt"].find(_BOARD_BEGINS), 0)
        preamble = preambles.setdefault(turn["prompt"][:cut], len(preambles))
        said = {key: turn.get(key) for key in ("reply", "reasoning", "refusal", "server_said")}
        turns.append(
            {"at": n_decisions, "preamble": preamble, "prompt": turn["prompt"][cut:], **said}
        )
        n_decisions += turn["refusal"] is None
    return {"preambles": list(preambles), "each": turns}


def describe_rules(rules: Rules) -> str:
    options = rules.as_options()
    counts = [f"{options.pop('free_cells')} cells", f"{options.pop('ranks')} ranks"]
    switches = [f"{name.replace('_', ' ')} {'on' if on else 'off'}" for name, on in options.items()]
    return ", ".join(counts + switches)
