"""Joins several folders of games, as if their agents had played in one evaluation."""

from collections.abc import Iterator
from typing import Any

import msgspec

from fcgym.evaluation.games.records import GameRecord
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.games.summarise import summarise
from fcgym.evaluation.games.summary import GamesSummary
from fcgym.evaluation.results.by_agent import Joint, Source
from fcgym.game.deals import Deals

_ANALYSES: dict[str, dict[str, Any]] = {
    "short": {},
    "explain": {"mistake": None, "decisions_until_fatal": None},
    "optimal": {"optimal_moves": msgspec.UNSET, "single_card_moves": None},
    "critical": {},
    "difficulty": {"fewest_cells": None, "won_with_cells": None},
}
"""For each optional analysis, the fields that it adds to a game, with their values when absent."""


def join_games(joint: Joint) -> tuple[GamesSummary, list[GameRecord], dict[str, float]]:
    settings = _settings(joint)
    # Take the solver's lengths from a folder whose `short` matches the joint settings.
    solver = next(each for each in joint.everyone if each.summary.settings.short == settings.short)
    games = list(_games(joint, solver, settings))
    totals = _totals(joint, solver.summary)
    choices = {}
    if settings.critical:
        choices = {name: own.summary.choices[own.name] for name, own in joint.sources.items()}
    summary = summarise(settings, joint.records, games, joint.methods, totals, choices)
    summary.add_notes(
        f"Not all folders were made with `{name}`, so it is left out."
        for name in _ANALYSES
        if len({getattr(each.summary.settings, name) for each in joint.everyone}) > 1
    )
    return summary, games, totals


def _settings(joint: Joint) -> Settings:
    first, everyones = joint.everyone[0], [each.summary.settings for each in joint.everyone]
    has_all = len(joint.items) == len(first.lines)
    promptings = (record.prompting for record in joint.records.values() if record.prompting)
    settings: Settings = first.summary.settings
    return settings.replace(
        command="compare",
        deals=settings.deals if has_all else str(Deals.parse(joint.items)),
        max_nodes=max(each.max_nodes for each in everyones),
        explain_nodes=min(each.explain_nodes for each in everyones),
        earlier_solvers=msgspec.UNSET,
        **next(promptings, settings.prompting).as_keywords(),
        **{name: all(getattr(each, name) for each in everyones) for name in _ANALYSES},
    )


def _games(joint: Joint, solver: Source, settings: Settings) -> Iterator[GameRecord]:
    left_out = [fields for name, fields in _ANALYSES.items() if not getattr(settings, name)]
    blanks = {field: blank for fields in left_out for field, blank in fields.items()}
    for game in joint.lines():
        (facts,) = solver.lines[game.deal]
        yield msgspec.structs.replace(
            game, solver_verdict=facts.solver_verdict, solver_length=facts.solver_length, **blanks
        )


def _totals(joint: Joint, solver: GamesSummary) -> dict[str, float]:
    """Times and the solver's nodes are not stored by deal, so totals are scaled from means."""
    n_deals = len(joint.items)
    totals = {
        "solver nodes": solver.solver.mean_nodes * n_deals,
        "solver seconds": solver.solver.seconds * n_deals / solver.solver.games,
    }
    for name, source in joint.sources.items():
        own = source.summary.agents[source.name]
        totals[f"seconds of {name}"] = own.seconds * n_deals / own.games
    return totals
