"""All that the page shows of a game, as plain data. The page's script makes the moves."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.evaluation.agent import AgentRecord
from fcgym.evaluation.games.game import GameRecord
from fcgym.evaluation.games.mistakes import UNKNOWN, Mistake, MistakeFinder
from fcgym.evaluation.games.network_outputs import NetworkOutputs
from fcgym.evaluation.games.positions import PlayedGame
from fcgym.evaluation.games.settings import Settings
from fcgym.game.move import format_packed, unpack
from fcgym.game.replay import spell_out_packed
from fcgym.game.rules import Rules

_MOVE_NODES = (1000, 10_000, 100_000)
"""For each legal move's verdict, in rounds. A game has some hundreds of them."""
_SECONDS = 9
"""After which moves that are not settled stay unknown."""
_BEAM_WIDTH = 1024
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


def as_known(subject: Subject, n_winnable: int | None) -> dict[str, Any]:
    """With no search. `n_winnable` of its first positions can be won, and the others cannot."""
    game, start = subject.game, subject.game.start
    ending = f"Lost after {game.length} decisions: {subject.cause or 'no reason given'}."
    return {
        "title": subject.title,
        "rules": describe_rules(subject.rules),
        "ending": f"Won in {game.length} decisions." if game.end.is_won else ending,
        "columns": [" ".join(map(str, column)) for column in start.columns],
        "cells": [None if card is None else str(card) for card in start.cells],
        "foundations": start.foundations,
        **_moves_of(game),
        "winnable_before": n_winnable or 0,
        "lost_from": game.length + 1 if n_winnable is None else n_winnable,
        "mistake": msgspec.to_builtins(subject.mistake),
        "estimate": subject.estimate,
        "values": subject.values,
        "chances": subject.chances,
        "turns": _turns(subject.transcript or ()),
    }


def _moves_of(game: PlayedGame) -> dict[str, Any]:
    return {"moves": format_packed(game.moves), "decisions": game.indices.tolist()}


def analyse(
    subject: Subject, max_nodes: int, progress: Callable[[int], None] = lambda _: None
) -> dict[str, Any]:
    """With the verdict of each legal move, and a winning line. `progress` gets a percentage."""
    deadline = time.monotonic() + _SECONDS
    game, rules = subject.game, subject.rules
    finder = MistakeFinder(rules, max_nodes)
    found = finder.last_win(game)
    lost_from = found.lost_from
    n_winnable = 0 if found.actions is None else lost_from
    mistake = None if game.end.is_won else finder.mistake(game, found)
    stored = subject.mistake
    if mistake and mistake.kind == UNKNOWN and stored and stored.index is not None:
        mistake = stored  # the evaluation searched deeper
        n_winnable = lost_from = int((game.indices < stored.index).sum()) + 1

    line = None
    if mistake and found.actions is not None:
        line = _winning_line(game, lost_from - 1, rules, found.actions)
        if mistake.index is not None:
            mistake.better = str(unpack(int(line.moves[0])))
    return as_known(subject._replace(mistake=mistake), n_winnable) | {
        "lost_from": lost_from,
        "line": line and _moves_of(line),
        "legal": _legal_moves(subject, n_winnable, lost_from, max_nodes, deadline, progress),
    }


def _winning_line(game: PlayedGame, number: int, rules: Rules, actions: Array) -> PlayedGame:
    """The beam's win, which is short, or else the one that is known."""
    (short,) = game.games(np.array([number]), rules).solve(beam_width=_BEAM_WIDTH)
    if short.verdict == "solvable":
        actions = np.array(short.actions)
    moves = spell_out_packed(game.positions[number : number + 1], actions, rules)
    return PlayedGame(game.board(number), moves)


def _legal_moves(
    subject: Subject,
    n_winnable: int,
    lost_from: int,
    max_nodes: int,
    deadline: float,
    progress: Callable[[int], None],
) -> list[dict[int, str]]:
    """For each position, the verdict after each legal action. Those nearest the end go first."""
    game = subject.game
    parents, actions, children, _ = game.games(np.arange(game.length + 1), subject.rules).children()
    verdicts = np.where(parents >= lost_from, "unsolvable", "unknown")
    is_played = actions == np.append(game.actions, -1)[parents]
    verdicts[is_played & (parents + 1 < n_winnable)] = "solvable"
    verdicts[is_played & (parents + 1 >= lost_from)] = "unsolvable"

    rounds = [(nodes, parents >= 0) for nodes in _MOVE_NODES]
    rounds.insert(1, (_MOVE_NODES[-1], parents == lost_from - 1))
    for nodes, is_chosen in rounds:
        for row in np.flatnonzero(is_chosen & (verdicts == "unknown"))[::-1].tolist():
            seconds_left = deadline - time.monotonic()
            if seconds_left < 0 and nodes > _MOVE_NODES[0]:
                break
            (verdicts[row],) = children.take([row]).solve(min(nodes, max_nodes)).verdicts
            progress(round(100 * min(1 - seconds_left / _SECONDS, 0.99)))
    progress(100)

    legal: list[dict[int, str]] = [{} for _ in range(game.length + 1)]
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
        said = {key: turn.get(key) for key in ("reply", "reasoning", "refusal")}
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
