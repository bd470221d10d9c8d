"""Asks an agent once about each critical position, and scores what it chose."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from fcgym.arrays import Array
from fcgym.env.tasks import Task
from fcgym.evaluation.agent import AgentError, Planner, Player, observation_of
from fcgym.evaluation.asking.calling import call_agent, checked_actions, parameters_of
from fcgym.evaluation.critical.positions import CriticalPositions
from fcgym.evaluation.results.scores import Scores
from fcgym.kernels.rules import N_ACTIONS

_AT_ONCE = 500


class Choices(Struct, omit_defaults=True):
    """An agent's actions in the critical positions, or else the reason that it has none."""

    actions: str | None = None
    """An action for each position, with spaces between."""
    reason: str | None = None


def ask(player: Player, positions: CriticalPositions, task: Task) -> Choices:
    if reason := _why_not(player):
        return Choices(reason=reason)
    firsts = range(0, len(positions.games), _AT_ONCE)
    try:
        parts = [_ask(player, positions, slice(i, i + _AT_ONCE), task) for i in firsts]
    except AgentError as error:  # don't lose the agent's finished games over this
        return Choices(reason=f"it failed on a position of deal {error.deal}: {error.problem}")
    return Choices(" ".join(map(str, np.concatenate(parts).tolist())))


def _why_not(player: Player) -> str | None:
    record = player.record
    if isinstance(player.agent, Planner):
        return "a planner hands in whole games"
    if record.prompting:
        return "a text agent is asked about single positions in the puzzles of kind move"
    if record.wrappers:
        return "its wrappers see a position only within a game"
    if record.searches and hasattr(player.agent, "start"):
        return "it searches, and may need each game from its start"
    if not record.supermoves:
        return "it plays without supermoves, which are among the moves on offer"
    return None


def _ask(player: Player, positions: CriticalPositions, rows: slice, task: Task) -> Array:
    name, agent, _ = player
    games, masks = positions.games.take(rows), positions.masks[rows]
    if hasattr(agent, "start"):
        call_agent(name, games.deals, lambda part: agent.start(games.deals[part].tolist()))

    def act(part: slice) -> Array:
        indices = np.arange(len(games))[part]
        observations = games.take(part).observe(observation_of(agent, task))
        keywords = {"games": indices} if "games" in parameters_of(agent) else {}
        return checked_actions(
            agent.act(observations, masks[part].copy(), **keywords), len(indices)
        )

    return call_agent(name, games.deals, act)


def scores_of(choices: Mapping[str, Choices], positions: CriticalPositions) -> Scores:
    """Scores of 1 for each choice that does not keep the win, for the agents that were asked.

    A move that is not on offer counts as fatal, so that an agent gains nothing by stalling.
    """
    answers = {
        name: _actions(own.actions, positions) for name, own in choices.items() if own.actions
    }
    wins = positions.masks & ~positions.fatal
    is_fatal = [~wins[np.arange(len(wins)), actions] for actions in answers.values()]
    return Scores.of_agents(answers, np.reshape(is_fatal, (len(answers), len(wins), 1)))


def n_not_on_offer(actions: str, positions: CriticalPositions) -> int:
    rows = np.arange(len(positions.masks))
    return int((~positions.masks[rows, _actions(actions, positions)]).sum())


def chance_rate(positions: CriticalPositions) -> float:
    """The rate of fatal choices of an agent that picks among the offered moves at random."""
    return float((positions.fatal.sum(axis=1) / positions.masks.sum(axis=1)).mean())


def _actions(text: str, positions: CriticalPositions) -> Array:
    actions = np.array(text.split(), np.int64)
    if len(actions) != len(positions.masks) or not ((actions >= 0) & (actions < N_ACTIONS)).all():
        raise ValueError("its choices are not an action for each critical position")
    return actions
