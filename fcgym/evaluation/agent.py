"""What the harness asks of an agent."""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fcgym.env.observations import Observation, check_observation
from fcgym.game.board import Board
from fcgym.game.move import Move

TEXT = "text"


@runtime_checkable
class Agent(Protocol):
    """Plays a move at a time, in many games at once.

    It may also have any of these:

    - `observation`: "cards" (the default), another of the env's, your own, or "text".
    - `mask_repeats`: True to have moves into earlier positions masked.
    - `take_back`: False to forgo take-backs, and have them masked.
    - `searches`: True if it looks ahead.
    - `version`: text that is stored with the results, and must match to resume them.
    - `about`: a dict of plain values that the results store, such as how it was trained.
    - `batches`: False for a text agent that takes as long for each prompt alone.
    - `start(deals)`: called before each batch of games, for instance to seed.
    """

    def act(self, observations: NDArray[Any], masks: NDArray[np.bool_]) -> ArrayLike:
        """From observations (n, ...) and bool masks (n, 260), an integer action for each row.

        With a parameter `games`, it also gets int64 (n,): each row's index into the list of deals
        that `start` was given. For "text", it gets a list of strings and returns one of replies.
        """


class Plan(NamedTuple):
    """A planner's game of one board."""

    moves: Iterable[Move]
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
    """An agent raised an exception or returned nonsense. It has `agent`, `deal` and `problem`."""

    def __init__(self, agent: str, deal: int, problem: str, traceback: str = "") -> None:
        super().__init__(agent, deal, problem, traceback)
        self.traceback = traceback
        """The agent's own, as text, so that it survives the way back from a worker."""
        self.agent, self.deal, self.problem = agent, deal, problem

    def __str__(self) -> str:
        return f"agent {self.agent!r} failed on deal {self.deal}: {self.problem}"


@dataclass(frozen=True)
class Traits:
    observation: Observation
    mask_repeats: bool
    take_back: bool
    searches: bool
    version: str

    def stored(self) -> dict[str, Any]:
        kind = self.observation
        name = getattr(kind, "__name__", type(kind).__name__) if callable(kind) else kind
        return vars(self) | {"observation": name}


def traits_of(agent: object, name: str, observation: str = "cards") -> Traits:
    """`observation` is for an agent that names none."""
    if not isinstance(agent, Agent | Planner) or isinstance(agent, type):
        raise ValueError(f"{name!r} is not an agent: it needs a method act or a method plan")
    own: Observation = getattr(agent, "observation", observation)
    if own != TEXT:
        check_observation(own, f"the observation of {name!r}")
    return Traits(
        own,
        bool(getattr(agent, "mask_repeats", False)),
        bool(getattr(agent, "take_back", True)),
        isinstance(agent, Planner) or bool(getattr(agent, "searches", False)),
        str(getattr(agent, "version", "")),
    )


def parameters_of(agent: Agent) -> list[str]:
    try:
        return list(inspect.signature(agent.act).parameters)
    except ValueError:  # a compiled function with no signature
        return ["observations", "masks"]
