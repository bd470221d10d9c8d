"""What the harness asks of an agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fcgym.env.options import OBSERVATIONS, one_of
from fcgym.game.board import Board
from fcgym.game.move import Move


@runtime_checkable
class Agent(Protocol):
    """Plays a move at a time, in many games at once.

    It may also have any of these:

    - `observation`: "cards" (the default), "grid" or "compact".
    - `mask_repeats`: True to have moves into earlier positions masked.
    - `take_back`: False to forgo take-backs, and have them masked.
    - `searches`: True if it looks ahead.
    - `version`: text that is stored with the results, and must match to resume them.
    - `start(deals)`: called before each batch of games, for instance to seed.
    """

    def act(self, observations: NDArray[Any], masks: NDArray[np.bool_]) -> ArrayLike:
        """An action for each row."""


class Plan(NamedTuple):
    moves: Sequence[Move]
    """From the board as given, with the automatic moves spelled out. Empty to give up."""
    nodes: int
    """How many positions were expanded."""


@runtime_checkable
class Planner(Protocol):
    """Searches, and hands in whole games."""

    def plan(self, boards: Sequence[Board], take_back: bool, max_nodes: int) -> Sequence[Plan]:
        """A plan for each board, from at most `max_nodes` expansions each."""


AnyAgent: TypeAlias = Agent | Planner


class AgentError(RuntimeError):
    """An agent raised an exception or returned nonsense."""

    def __init__(self, agent: str, deal: int, problem: str) -> None:
        super().__init__(agent, deal, problem)
        self.agent, self.deal, self.problem = agent, deal, problem

    def __str__(self) -> str:
        return f"agent {self.agent!r} failed on deal {self.deal}: {self.problem}"


@dataclass(frozen=True)
class Traits:
    observation: str
    mask_repeats: bool
    take_back: bool
    searches: bool
    version: str


def traits_of(agent: object, name: str) -> Traits:
    if not isinstance(agent, Agent | Planner) or isinstance(agent, type):
        raise ValueError(f"{name!r} is not an agent: it needs a method act or a method plan")
    observation = getattr(agent, "observation", "cards")
    one_of(f"the observation of {name!r}", observation, OBSERVATIONS)
    searches = isinstance(agent, Planner) or bool(getattr(agent, "searches", False))
    return Traits(
        observation,
        bool(getattr(agent, "mask_repeats", False)),
        bool(getattr(agent, "take_back", True)),
        searches,
        str(getattr(agent, "version", "")),
    )
