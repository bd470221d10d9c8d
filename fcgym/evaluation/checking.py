"""Stored results are not taken at their word: their games are replayed, and counted again."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fcgym.env.options import MAX_STEPS
from fcgym.env.tasks import is_scored
from fcgym.evaluation.grades import graded_scores
from fcgym.evaluation.judging import LOSSES, Judged, judge
from fcgym.evaluation.metrics import Metrics
from fcgym.evaluation.pairs import seeds_in
from fcgym.evaluation.terms import Terms
from fcgym.game.board import Board
from fcgym.game.deals import Deals
from fcgym.game.move import format_packed, parse_packed
from fcgym.game.replay import replay_packed
from fcgym.game.rules import Rules
from fcgym.jobs.journal import SUMMARY, read_job, read_records
from fcgym.jobs.storage import StorageError

GAMES = "games.jsonl"
Game = dict[str, Any]
_NOT_COUNTED = {"settings", "about", "notes", "fatal_examples"}


def rules_of_game(game: Mapping[str, Any], settings: Mapping[str, Any], terms: Terms) -> Rules:
    traits = settings["agents"][game["agent"]]
    return terms.rules_for(traits, plans=traits["searches"] and game["nodes"] is not None)


def checked_games(folder: Path, summary: Mapping[str, Any]) -> Iterator[Game]:
    """A folder's games as today's rules judge them. The summary is checked after the last.

    Raises:
        StorageError: if a game does not replay, or the summary is not what they add up to.
    """
    settings, job = summary["settings"], read_job(folder)
    try:
        terms = Terms.stored_in(settings)
        metrics = Metrics(settings["order"], terms)
        lines = read_records(folder / GAMES)
        for deal in _scored(Deals.parse(settings["deals"]), terms):
            stored = list(itertools.islice(lines, len(settings["order"])))
            if [(g["deal"], g["agent"]) for g in stored] != [(deal, n) for n in settings["order"]]:
                raise ValueError(f"it lacks a game of deal {deal}")
            yield from (_replayed(game, settings, terms) for game in stored)
            metrics.add(stored)
        if next(lines, None) is not None:
            raise ValueError("it has games of deals that its summary does not list")
        counted = metrics.summary(settings, job["totals"], seeds_in(summary))
    except StorageError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        raise StorageError(f"{folder / GAMES} is damaged: {cause}") from None
    for disagreement in _disagreements(summary, counted):
        raise StorageError(f"{folder / SUMMARY} disagrees with its games: {disagreement}")


def _scored(deals: Deals, terms: Terms) -> Iterable[int]:
    for shard in deals.shards(500):
        yield from shard[is_scored(terms.task, shard)].tolist()


def _replayed(game: Game, settings: Mapping[str, Any], terms: Terms) -> Game:
    rules = rules_of_game(game, settings, terms)
    start = Board.from_deal(game["deal"], rules.free_cells, ranks=rules.ranks)
    try:
        moves = parse_packed(game["moves"])
        judged = judge(start, moves, rules)
        if judged.loss and _was_unbound(game, settings):
            _check_claims(game, Judged(replay_packed(start, moves, rules)), terms)
            return _corrected(game, judged, terms)
        _check_claims(game, judged, terms)
    except ValueError as error:
        whose = f"the game of {game['agent']!r} on deal {game['deal']}"
        raise ValueError(f"{whose} does not replay: {error}") from None
    return game | graded_scores(game, terms)


def _check_claims(game: Game, judged: Judged, terms: Terms) -> None:
    if judged.loss or len(judged.game.moves) < len(game["moves"].split()):
        raise ValueError(judged.illegal_move or f"it is illegal, or over {MAX_STEPS} decisions")
    facts = {"won": judged.game.end.is_won, "length": len(judged.game.actions)}
    for name, value in (facts | graded_scores(game | facts, terms)).items():
        if game.get(name, value) != value:
            raise ValueError(f"{name} is {game[name]}, but its moves give {value}")
    if game["loss"] not in ((None,) if game["won"] else LOSSES):
        raise ValueError(f"its loss is {game['loss']!r}")
    steps = game["length"] + 1  # which is what an agent that does not search counts
    if (game["nodes"] or 0) > max(terms.max_nodes, steps):
        raise ValueError(f"its {game['nodes']} expansions are over the budget")


def _was_unbound(game: Game, settings: Mapping[str, Any]) -> bool:
    """Release 0.1 held planners to neither the repeat mask nor the time limit."""
    return "deals_of_release_0_1" in settings and settings["agents"][game["agent"]]["searches"]


def _corrected(game: Game, judged: Judged, terms: Terms) -> Game:
    corrected = game | {
        "won": False,
        "moves": format_packed(judged.game.moves),
        "length": len(judged.game.actions),
        "loss": judged.loss,
        "corrected": True,
    }
    corrected.pop("mistake", None)
    return corrected | graded_scores(corrected, terms)


def _disagreements(stored: Any, counted: Any, path: str = "") -> Iterator[str]:
    """What earlier releases did not store, or worked out otherwise, is left out."""
    if isinstance(stored, dict) and isinstance(counted, dict):
        skipped = _NOT_COUNTED if path != "agents." else set()
        if stored.get("interval_kind") == "bootstrap":
            skipped = {"interval", "interval_kind"}
        for key in stored:
            if key in counted and key not in skipped:
                yield from _disagreements(stored[key], counted[key], f"{path}{key}.")
        if path == "agents." and list(stored) != list(counted):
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
