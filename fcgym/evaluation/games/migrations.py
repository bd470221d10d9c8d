"""Migrates the games that earlier releases stored. jobs/migrations.py migrates the summaries."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from fcgym.env.text.game import ILLEGAL, LEGAL, UNREAD
from fcgym.evaluation.agent import AgentRecord, Records
from fcgym.evaluation.games.records import GameRecord, decisions_until_fatal, reply_totals
from fcgym.evaluation.games.replay import judge
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.results.by_agent import Upgrade
from fcgym.game.move import format_packed, parse_packed
from fcgym.game.replay import replay_packed

_REFUSED_MOVE = re.compile(r"[1-8a-dh]{2}\w{0,2}: ")


def read_games(
    lines: Iterable[Any], settings: Settings, records: Records, upgrade: Upgrade
) -> Iterator[GameRecord]:
    """Yield stored games in this release's form. Every reader of stored games uses this."""
    earlier = upgrade.earlier_releases
    for line in lines:
        game = _completed(line, settings) if earlier else msgspec.convert(line, GameRecord)
        if earlier.get("0.1") and records[game.agent].searches:
            upgrade.n_corrected += _hold_to_the_rules(game, settings, records[game.agent])
        yield game
    if upgrade.n_corrected:
        upgrade.notes.append(
            f"{upgrade.n_corrected:,} plans break the repeat mask or the time limit, which "
            "fcgym 0.1 let pass. They count as lost."
        )
    has_text = any(record.prompting for record in records.values())
    for release, before in (("0.2", ""), ("0.3", "0.2")):
        if has_text and (n_deals := earlier.get(release, 0)) > earlier.get(before, 0):
            upgrade.notes.append(
                f"The first {n_deals:,} deals had the prompt and the reader of fcgym {release}."
            )


def _completed(line: dict[str, Any], settings: Settings) -> GameRecord:
    """Parse a game, and compute the fields that its release did not store."""
    game = msgspec.convert({"cards_home": 0, **line}, GameRecord)
    if "cards_home" not in line:
        played = game.replayed(settings)
        game.cards_home = played.end.cards_home
        game.decisions_until_fatal = decisions_until_fatal(played, game.mistake)
    if game.transcript is not None and game.outcomes is None:
        turns = [{**turn, "outcome": _outcome(turn["refusal"])} for turn in game.transcript]
        return msgspec.structs.replace(game, transcript=turns, **reply_totals(turns))
    return game


def _outcome(refusal: str | None) -> str:
    if refusal is None:
        return LEGAL
    return ILLEGAL if _REFUSED_MOVE.match(refusal) else UNREAD


def _hold_to_the_rules(game: GameRecord, settings: Settings, record: AgentRecord) -> bool:
    """Release 0.1 held planners to neither the repeat mask nor the time limit."""
    start, moves = settings.start(game.deal), parse_packed(game.moves)
    rules = game.rules(settings, record)
    judged = judge(start, moves, rules)
    is_legal = len(replay_packed(start, moves, rules).moves) == len(moves)
    if judged.loss is None or not is_legal:
        return False
    game.won = False
    game.loss = judged.loss
    game.moves = format_packed(judged.game.moves)
    game.length = len(judged.game.actions)
    game.cards_home = judged.game.end.cards_home
    game.mistake = game.decisions_until_fatal = None
    return True
