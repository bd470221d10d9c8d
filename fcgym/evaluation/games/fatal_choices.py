"""Adds the figures of the critical positions to an evaluation's summary."""

from collections.abc import Iterable, Iterator, Mapping

from fcgym.evaluation.critical.choices import Choices, chance_rate, n_not_on_offer, scores_of
from fcgym.evaluation.critical.positions import set_for
from fcgym.evaluation.games.summary import (
    FatalChoices,
    GamesSummary,
    GradedDifference,
    MethodPair,
    Pair,
)
from fcgym.evaluation.results.scores import Scores


def add_fatal_choices(summary: GamesSummary, choices: Mapping[str, Choices]) -> None:
    positions = set_for(summary.settings.rules)
    by_agent = scores_of(choices, positions)
    seeds = {m: own for m, own in summary.grouping.seeds.items() if set(own) <= set(by_agent.rows)}
    by_method = by_agent.by_method(seeds)

    def figures(scores: Scores, name: str) -> FatalChoices | None:
        if name not in scores.rows:
            return None
        return FatalChoices(*scores.estimate(name), chance_rate(positions), len(positions.masks))

    for name, agent in summary.agents.items():
        agent.critical_choices, agent.fatal_choices = choices[name], figures(by_agent, name)
    for name, method in summary.methods.items():
        method.fatal_choices = figures(by_method, name)
    _add_differences(summary.pairs, by_agent)
    _add_differences(summary.method_pairs, by_method)
    if len(fewest_first := by_method.ranked()[::-1]) > 1:
        summary.critical_lead = by_method.difference(*fewest_first[:2])


def _add_differences(pairs: Iterable[Pair | MethodPair], scores: Scores) -> None:
    for pair in pairs:
        if pair.first in scores.rows and pair.second in scores.rows:
            gap = scores.difference(pair.first, pair.second)
            pair.fatal_choices = GradedDifference(gap.difference, gap.interval)


def notes_on_choices(summary: GamesSummary) -> Iterator[str]:
    asked = (summary.records[name] for name, own in summary.choices.items() if own.actions)
    if any(record.take_back for record in asked):
        yield "The critical positions are judged without take-back, which saves some fatal moves."
    for name, own in summary.choices.items():
        if own.actions is None:
            yield f"{name} has no figure for the critical positions: {own.reason}."
        elif n_moves := n_not_on_offer(own.actions, set_for(summary.settings.rules)):
            yield f"{n_moves:,} choices of {name} were not on offer, and count as fatal."
