"""All that the page shows of a game, as plain data. The page's script makes the moves."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.evaluation.agent import AgentRecord
from fcgym.evaluation.games.game import GameRecord, decisions_until_fatal
from fcgym.evaluation.games.mistakes import (
    STILL_WINNABLE,
    UNKNOWN,
    UNSOLVABLE_DEAL,
    Mistake,
    MistakeFinder,
)
from fcgym.evaluation.games.network_outputs import NetworkOutputs
from fcgym.evaluation.games.positions import PlayedGame
from fcgym.evaluation.games.settings import Settings
from fcgym.game.move import format_packed, parse_packed
from fcgym.game.replay import spell_out_packed
from fcgym.game.rules import Rules

_SMALL_SEARCH = 1000
_MOVE_NODES = (_SMALL_SEARCH, 10_000, 100_000)
"""For each legal move's verdict, in rounds. A game has some hundreds of them."""
_ALL_NODES = 4_000_000
"""After so many in all, moves that are not settled stay unknown."""
_BOARD_BEGINS = "Foundations: "


class Subject(NamedTuple):
    """A game, and what is already known of it."""

    title: str
    game: PlayedGame
    rules: Rules
    cause: str | None = None
    """Why it was lost."""
    mistake: Mistake | None = None
    transcript: Iterable[Mapping[str, Any]] | None = None
    estimate: str | None = None
    values: list[float] | None = None
    chances: list[list[int]] | None = None
    lost_from: int | None = None
    """The first position that a search has proved lost, even if it found no fatal move."""


def subject_of(game: GameRecord, settings: Settings, record: AgentRecord) -> Subject:
    return Subject(
        f"Deal {game.deal}, {game.agent}",
        game.replayed(settings),
        game.rules(settings, record),
        "; ".join(filter(None, (game.loss, game.illegal_move))),
        game.mistake,
        game.transcript,
        record.estimate,
        game.values,
        game.chances,
    )


def with_outputs(
    subject: Subject, estimate: str, network: Callable[[GameBatch], tuple[Array, Array]]
) -> Subject:
    """`network` gives the probabilities and the values of some positions."""
    game, outputs = subject.game, NetworkOutputs(least_chance=0.0005)
    if game.length:
        positions = game.games(np.arange(game.length), subject.rules)
        outputs.add(np.zeros(game.length, np.int64), network(positions))
    return subject._replace(estimate=estimate, **outputs.of_game(0, game.length, is_won=False))


def explained(subject: Subject, max_nodes: int) -> Subject:
    """With its fatal move and a winning line. Only what is not stored is searched for."""
    game, stored = subject.game, subject.mistake or Mistake(UNKNOWN)
    if game.end.is_won or stored.line is not None or stored.kind == UNSOLVABLE_DEAL:
        return subject
    if stored.kind == UNKNOWN:
        finder = MistakeFinder(subject.rules, max_nodes)
        found = finder.last_win(game)
        return subject._replace(mistake=finder.mistake(game, found), lost_from=found.lost_from)
    # Before 0.4 no line was stored. A win is found far sooner than the loss after it is proved.
    number = _verdicts_along(subject)[0] - 1
    positions = game.games(np.array([number]), subject.rules)
    (win,) = positions.solve(max_nodes)
    if win.verdict != "solvable":
        return subject
    line = spell_out_packed(game.positions[[number]], win.actions, subject.rules)
    return subject._replace(mistake=msgspec.structs.replace(stored, line=format_packed(line)))


def _verdicts_along(subject: Subject) -> tuple[int, int]:
    """How many of its first positions can be won, and the first that is known to be lost."""
    game, mistake = subject.game, subject.mistake or Mistake(UNKNOWN)
    n_positions = game.length + 1
    if game.end.is_won or mistake.kind == STILL_WINNABLE:
        return n_positions, n_positions
    if (n_before := decisions_until_fatal(game, mistake)) is not None:
        return n_before + 1, n_before + 1
    return 0, 0 if mistake.kind == UNSOLVABLE_DEAL else subject.lost_from or n_positions


def analyse(
    subject: Subject, max_nodes: int | None = None, progress: Callable[[int], None] = lambda _: None
) -> dict[str, Any]:
    """With `max_nodes` each legal move gets a verdict, and else only those beside the fatal one.

    `progress` gets a percentage.
    """
    game, start, mistake = subject.game, subject.game.start, subject.mistake
    n_winnable, lost_from = _verdicts_along(subject)
    ending = f"Lost after {game.length} decisions: {subject.cause or 'no reason given'}."
    line = None
    if mistake and mistake.line is not None:
        line = _moves_of(PlayedGame(game.board(n_winnable - 1), parse_packed(mistake.line)))
    return {
        "title": subject.title,
        "rules": describe_rules(subject.rules),
        "is_won": game.end.is_won,
        "ending": f"Won in {game.length} decisions." if game.end.is_won else ending,
        "columns": [" ".join(map(str, column)) for column in start.columns],
        "cells": [None if card is None else str(card) for card in start.cells],
        "foundations": start.foundations,
        **_moves_of(game),
        "winnable_before": n_winnable,
        "lost_from": lost_from,
        "mistake": mistake and msgspec.to_builtins(msgspec.structs.replace(mistake, line=None)),
        "line": line,
        "legal": _legal_moves(subject, max_nodes, progress),
        "estimate": subject.estimate,
        "values": subject.values,
        "chances": subject.chances,
        "turns": _turns(subject.transcript or ()),
    }


def _moves_of(game: PlayedGame) -> dict[str, Any]:
    return {"moves": format_packed(game.moves), "decisions": game.indices.tolist()}


def _legal_moves(
    subject: Subject, max_nodes: int | None, progress: Callable[[int], None]
) -> dict[int, dict[int, str]]:
    """For each position, the verdict after each legal action. Those nearest the end go first."""
    game = subject.game
    n_winnable, lost_from = _verdicts_along(subject)
    numbers = np.arange(game.length + 1)
    if max_nodes is None:
        numbers = numbers[(numbers == n_winnable - 1) & (n_winnable <= game.length)]
    rows, actions, children, _ = game.games(numbers, subject.rules).children()
    parents = numbers[rows]
    verdicts = np.where(parents >= lost_from, "unsolvable", "unknown")
    is_played = actions == np.append(game.actions, -1)[parents]
    verdicts[is_played & (parents + 1 < n_winnable)] = "solvable"
    verdicts[is_played & (parents + 1 >= lost_from)] = "unsolvable"

    is_beside_fatal = parents == n_winnable - 1
    rounds = [(_SMALL_SEARCH, is_beside_fatal)]
    if max_nodes:
        rounds.append((min(_MOVE_NODES[-1], max_nodes), is_beside_fatal))
        rounds += [(min(nodes, max_nodes), parents >= 0) for nodes in _MOVE_NODES]
    n_searched = 0
    for nodes, is_chosen in rounds:
        for row in np.flatnonzero(is_chosen & (verdicts == "unknown"))[::-1].tolist():
            if n_searched > _ALL_NODES and nodes > _SMALL_SEARCH:
                break
            found = children.take([row]).solve(nodes)
            verdicts[row] = found.verdicts[0]
            n_searched += int(found.nodes[0])
            progress(min(100 * n_searched // _ALL_NODES, 99))
    progress(100)

    legal: dict[int, dict[int, str]] = {number: {} for number in numbers.tolist()}
    for parent, action, verdict in zip(parents.tolist(), actions.tolist(), verdicts, strict=True):
        legal[parent][action] = str(verdict)
    return legal


def _turns(transcript: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Each with its position. What a prompt says before the board is kept once."""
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
