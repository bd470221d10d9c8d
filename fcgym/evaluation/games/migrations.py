"""The way up from the games that earlier releases stored. jobs/migrations.py has the summaries'."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from fcgym.env.text.game import ILLEGAL, LEGAL, UNREAD
from fcgym.evaluation.games.game import GameRecord, decisions_until_fatal, reply_totals
from fcgym.evaluation.games.judging import judge
from fcgym.evaluation.games.settings import EvaluationSettings
from fcgym.game.move import format_packed, parse_packed
from fcgym.game.replay import replay_packed

_REFUSED_MOVE = re.compile(r"[1-8a-dh]{2}\w{0,2}: ")


def read_game(line: Mapping[str, Any], settings: EvaluationSettings) -> GameRecord:
    """With the fields that its release did not store, which follow from the others."""
    game = GameRecord.from_line({"cards_home": 0, **line})
    if "cards_home" not in line:
        played = game.replayed(settings)
        game.cards_home = played.end.cards_home
        game.decisions_until_fatal = decisions_until_fatal(played, game.mistake)
    if game.transcript is not None and game.outcomes is None:
        turns = [{**turn, "outcome": _outcome(turn["refusal"])} for turn in game.transcript]
        vars(game).update(reply_totals(turns), transcript=turns)
    return game


def _outcome(refusal: str | None) -> str:
    if refusal is None:
        return LEGAL
    return ILLEGAL if _REFUSED_MOVE.match(refusal) else UNREAD


def correct(game: GameRecord, settings: EvaluationSettings) -> bool:
    """Release 0.1 held planners to neither the repeat mask nor the time limit. Hold this one."""
    if "deals_of_release_0_1" not in settings.remarks or not settings.agents[game.agent].searches:
        return False
    start, moves, rules = settings.start(game.deal), parse_packed(game.moves), game.rules(settings)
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


def notes_on_releases(settings: EvaluationSettings, n_corrected: int) -> list[str]:
    notes = []
    if n_corrected:
        notes.append(
            f"{n_corrected:,} plans break the repeat mask or the time limit, which fcgym 0.1 let "
            "pass. They count as lost."
        )
    if n_deals := settings.remarks.get("deals_under_the_prompt_of_0_2"):
        notes.append(f"The first {n_deals:,} deals had the prompt and the reader of fcgym 0.2.")
    return notes


def notes_to_carry(notes: Iterable[str]) -> list[str]:
    """Those of `notes_on_releases`, which a comparison of the folder must repeat."""
    return [note for note in notes if " fcgym 0." in note]
