"""Replays stored games, to see that they are real and that none is missing."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from fcgym.env.options import MAX_STEPS
from fcgym.env.tasks import is_scored
from fcgym.evaluation.agent import AgentRecord, Records
from fcgym.evaluation.games.game import GameRecord, decisions_until_fatal, reply_totals
from fcgym.evaluation.games.judging import LOSSES, judge
from fcgym.evaluation.games.settings import Settings
from fcgym.game.deals import Deals
from fcgym.game.move import parse_packed


def checked_games(
    games: Iterable[GameRecord], settings: Settings, records: Records
) -> Iterator[GameRecord]:
    expected = ((deal, name) for deal in _scored_deals(settings) for name in records)
    for game, key in itertools.zip_longest(games, expected):
        if key is None:
            raise ValueError("it has games of deals that its summary does not list")
        if game is None or (game.deal, game.agent) != key:
            raise ValueError(f"it lacks a game of deal {key[0]}")
        try:
            _check_claims(game, settings, records[game.agent])
        except ValueError as error:
            whose = f"the game of {game.agent!r} on deal {game.deal}"
            raise ValueError(f"{whose} does not replay: {error}") from None
        yield game


def _scored_deals(settings: Settings) -> Iterator[int]:
    for shard in Deals.parse(settings.deals).shards(500):
        yield from shard[is_scored(settings.task, shard)].tolist()


def _check_claims(game: GameRecord, settings: Settings, record: AgentRecord) -> None:
    moves, rules = parse_packed(game.moves), game.rules(settings, record)
    replayed, loss, illegal_move = judge(settings.start(game.deal), moves, rules)
    if loss:
        raise ValueError(illegal_move or f"it is illegal, or over {MAX_STEPS} decisions")
    facts: dict[str, Any] = {
        "won": replayed.end.is_won,
        "length": len(replayed.actions),
        "cards_home": replayed.end.cards_home,
    }
    if game.has_fatal_move:
        until_fatal = decisions_until_fatal(game.replayed(settings), game.mistake)
        facts["decisions_until_fatal"] = until_fatal
    if game.transcript is not None:
        facts |= reply_totals(list(game.transcript))
    for name, value in facts.items():
        if getattr(game, name) != value:
            raise ValueError(f"{name} is {getattr(game, name)}, but its moves give {value}")
    if game.loss not in ((None,) if game.won else LOSSES):
        raise ValueError(f"its loss is {game.loss!r}")
    # An agent that does not search counts its steps, which may be more than its decisions.
    if (game.nodes or 0) > max(record.max_nodes or settings.max_nodes, len(moves) + 1):
        raise ValueError(f"its {game.nodes} expansions are over the budget")
