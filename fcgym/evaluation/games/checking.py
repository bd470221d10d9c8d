"""Stored results are not taken at their word: their games are replayed, and counted again."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fcgym.env.options import MAX_STEPS
from fcgym.env.tasks import is_scored
from fcgym.evaluation.games import migrations
from fcgym.evaluation.games.game import GAMES, GameRecord, decisions_until_fatal, reply_totals
from fcgym.evaluation.games.judging import LOSSES, judge
from fcgym.evaluation.games.settings import EvaluationSettings
from fcgym.evaluation.games.summary import summarise
from fcgym.evaluation.results.seeds import seeds_in
from fcgym.game.deals import Deals
from fcgym.game.move import parse_packed
from fcgym.jobs.formats import read_stamped
from fcgym.jobs.journal import JOB, SUMMARY, read_job, read_records
from fcgym.jobs.storage import StorageError

_KEYS = ("settings", "solver", "agents", "pairs", "methods")
_NOT_COUNTED = {"settings", "about", "record", "notes", "remarks", "fatal_examples"}
_STAMP = ("format", "format_version", "fcgym")


def read_summary(folder: Path, kind: str = "evaluation") -> dict[str, Any]:
    if (folder / JOB).exists() and not (folder / SUMMARY).exists():
        raise StorageError(f"{folder} is not finished: run the command that made it with --resume")
    stored = read_stamped(folder / SUMMARY, kind, *_KEYS if kind == "evaluation" else ())
    return {key: value for key, value in stored.items() if key not in _STAMP}


def stored_games(folder: Path, settings: EvaluationSettings) -> Iterator[GameRecord]:
    for line in read_records(folder / GAMES):
        game = migrations.read_game(line, settings)
        migrations.correct(game, settings)
        yield game


def checked_summary(folder: Path, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The summary that a folder's games give.

    Raises:
        StorageError: if a game does not replay, or the stored summary is not what they add up to.
    """
    n_corrected = 0

    def checked_games(settings: EvaluationSettings) -> Iterator[GameRecord]:
        nonlocal n_corrected
        expected = ((deal, name) for deal in _scored_deals(settings) for name in settings.agents)
        for line, key in itertools.zip_longest(read_records(folder / GAMES), expected):
            if key is None:
                raise ValueError("it has games of deals that its summary does not list")
            if line is None or (line["deal"], line["agent"]) != key:
                raise ValueError(f"it lacks a game of deal {key[0]}")
            try:
                game = migrations.read_game(line, settings)
                n_corrected += migrations.correct(game, settings)
                _check_claims(game, settings)
            except ValueError as error:
                whose = f"the game of {key[1]!r} on deal {key[0]}"
                raise ValueError(f"{whose} does not replay: {error}") from None
            yield game

    try:
        settings = EvaluationSettings.of_summary(stored)
        totals, seeds = read_job(folder)["totals"], seeds_in(stored)
        counted = summarise(settings, checked_games(settings), totals, seeds, stored["notes"])
    except StorageError:
        raise
    except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
        cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        raise StorageError(f"{folder / GAMES} is damaged: {cause}") from None
    if not n_corrected:
        check_agreement(folder, stored, counted)
    notes = [*counted["notes"], *migrations.notes_on_releases(settings, n_corrected)]
    return counted | {"notes": list(dict.fromkeys(notes))}


def _scored_deals(settings: EvaluationSettings) -> Iterator[int]:
    for shard in Deals.parse(settings.deals).shards(500):
        yield from shard[is_scored(settings.task, shard)].tolist()


def _check_claims(game: GameRecord, settings: EvaluationSettings) -> None:
    moves = parse_packed(game.moves)
    replayed, loss, illegal_move = judge(settings.start(game.deal), moves, game.rules(settings))
    if loss:
        raise ValueError(illegal_move or f"it is illegal, or over {MAX_STEPS} decisions")
    facts: dict[str, Any] = {
        "won": replayed.end.is_won,
        "length": len(replayed.actions),
        "cards_home": replayed.end.cards_home,
    }
    if game.mistake:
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
    if (game.nodes or 0) > max(settings.max_nodes, len(moves) + 1):
        raise ValueError(f"its {game.nodes} expansions are over the budget")


def check_agreement(folder: Path, stored: Any, counted: Any, name: str = SUMMARY) -> None:
    if disagreement := next(_disagreements(stored, counted), None):
        raise StorageError(f"{folder / name} disagrees with its games: {disagreement}")


def _disagreements(stored: Any, counted: Any, path: str = "") -> Iterator[str]:
    """Among the figures that both have."""
    if isinstance(stored, dict) and isinstance(counted, dict):
        keys_are_names = path in ("agents.", "methods.")
        for key in stored:
            if key in counted and (keys_are_names or key not in _NOT_COUNTED):
                yield from _disagreements(stored[key], counted[key], f"{path}{key}.")
        if keys_are_names and list(stored) != list(counted):
            yield "it has other agents"
    elif isinstance(stored, list) and isinstance(counted, list):
        for index, pair in enumerate(zip(stored, counted, strict=False)):
            yield from _disagreements(*pair, f"{path}{index}.")
    elif not _agree(stored, counted):
        yield f"{path[:-1]} is {stored!r:.60}, but they give {counted!r:.60}"


def _agree(stored: Any, counted: Any) -> bool:
    if isinstance(stored, float) and isinstance(counted, float | int):
        return math.isclose(stored, counted, rel_tol=1e-9, abs_tol=1e-12)
    return bool(stored == counted)
