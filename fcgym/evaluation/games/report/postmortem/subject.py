"""The game that a post-mortem is about, and what the solver has proved about it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.evaluation.agent import AgentRecord
from fcgym.evaluation.games import replay
from fcgym.evaluation.games.acting import NetworkOutputs
from fcgym.evaluation.games.mistakes import (
    STILL_WINNABLE,
    UNKNOWN,
    UNSOLVABLE_DEAL,
    Mistake,
    MistakeFinder,
)
from fcgym.evaluation.games.records import GameRecord, decisions_until_fatal
from fcgym.evaluation.games.replay import PlayedGame
from fcgym.evaluation.games.settings import Settings
from fcgym.game.move import format_packed, parse_packed
from fcgym.game.replay import spell_out_packed
from fcgym.game.rules import Rules

_LAST_REPLY = {
    replay.UNREAD: "named no move, or several",
    replay.CUT_OFF: "was cut off before it named a move",
    replay.ILLEGAL_ACTION: "named an illegal move",
}


class Subject(NamedTuple):
    """A game, and what is already known about it. Its positions are numbered from 0."""

    title: str
    game: PlayedGame
    rules: Rules
    cause: str | None = None
    """Why the game was lost."""
    mistake: Mistake | None = None
    transcript: Iterable[Mapping[str, Any]] | None = None
    estimate: str | None = None
    values: list[float] | None = None
    chances: list[list[int]] | None = None
    n_winnable: int = 0
    """The number of positions, from the start, that are proved winnable."""
    lost_from: int | None = None
    """The first position that is proved lost."""
    line: str | None = None
    """A win from the last position that is proved winnable."""


def subject_of(game: GameRecord, settings: Settings, record: AgentRecord) -> Subject:
    rules = game.rules(settings, record)
    subject = Subject(
        f"Deal {game.deal}, {game.agent}",
        game.replayed(settings),
        rules,
        cause_of(game.loss, game.illegal_move, record),
        transcript=game.transcript,
        estimate=record.estimate,
        values=game.values,
        chances=game.chances,
        n_winnable=int(game.is_winnable_by(rules, settings)),
        lost_from=0 if game.solver_verdict == "unsolvable" else None,
    )
    return _with_mistake(subject, game.mistake) if game.mistake else subject


def cause_of(loss: str | None, illegal_move: str | None, record: AgentRecord) -> str:
    if loss == replay.GAVE_UP and record.max_nodes:
        return f"gave up, with no win found in its budget of {record.max_nodes:,} expansions"
    if loss in _LAST_REPLY and record.prompting:
        n_tries = record.prompting.retries + 1
        tries = "one try" if n_tries == 1 else f"{n_tries} tries"
        return f"{loss}. The agent has {tries} for a move, and its last reply {_LAST_REPLY[loss]}"
    return "; ".join(filter(None, (loss, illegal_move)))


def _with_mistake(subject: Subject, mistake: Mistake) -> Subject:
    subject = subject._replace(mistake=msgspec.structs.replace(mistake, line=None))
    if mistake.kind == UNSOLVABLE_DEAL:
        return subject._replace(lost_from=0)
    if mistake.kind == STILL_WINNABLE:
        return subject._replace(n_winnable=subject.game.length + 1, line=mistake.line)
    if (n_before := decisions_until_fatal(subject.game, mistake)) is not None:
        return subject._replace(n_winnable=n_before + 1, lost_from=n_before + 1, line=mistake.line)
    return subject


def with_wins(subject: Subject, wins: Iterable[str]) -> Subject:
    """Mark as winnable the positions that this game shares with other agents' wins of the deal."""
    game = subject.game
    moves_before = np.append(game.indices, len(game.moves))
    for moves in map(parse_packed, wins if subject.line is None else ()):
        if replay.judge(game.start, moves, subject.rules).loss:
            continue  # that win was under other rules
        shortest = min(len(moves), len(game.moves))
        n_alike = np.argmin(np.append(moves[:shortest] == game.moves[:shortest], False))
        n_shared = int(np.count_nonzero(moves_before <= n_alike))
        if n_shared >= max(subject.n_winnable, 1):
            line = format_packed(moves[moves_before[n_shared - 1] :])
            subject = subject._replace(n_winnable=n_shared, line=line)
    return subject


def explained(subject: Subject, max_nodes: int) -> Subject:
    """Add the fatal move and a winning line, if searches of `max_nodes` positions find them."""
    game = subject.game
    if game.end.is_won:
        return subject._replace(n_winnable=game.length + 1, line=None)
    if subject.mistake is None or subject.mistake.kind == UNKNOWN:
        finder = MistakeFinder(subject.rules, max_nodes)
        found = finder.last_win(game)
        if subject.lost_from is None:
            subject = subject._replace(lost_from=found.lost_from)
        return _with_mistake(subject, finder.mistake(game, found))
    if subject.line is not None or not subject.n_winnable:
        return subject
    # No winning line is stored. Finding one is far cheaper than proving the loss again.
    last = np.array([subject.n_winnable - 1])
    (win,) = game.games(last, subject.rules).solve(max_nodes)
    if win.verdict != "solvable":
        return subject
    line = spell_out_packed(game.positions[last], win.actions, subject.rules)
    return subject._replace(line=format_packed(line))


def with_outputs(
    subject: Subject, estimate: str, network: Callable[[GameBatch], tuple[Array, Array]]
) -> Subject:
    """Add a network's outputs. `network` maps positions to their probabilities and values."""
    game, outputs = subject.game, NetworkOutputs(least_probability=0.0005)
    if game.length:
        positions = game.games(np.arange(game.length), subject.rules)
        outputs.add(np.zeros(game.length, np.int64), network(positions))
    return subject._replace(estimate=estimate, **outputs.of_game(0, game.length, is_won=False))
