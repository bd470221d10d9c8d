"""What the harness asks of an agent, and how it calls one."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fcgym.arrays import Array
from fcgym.game.board import Board
from fcgym.game.move import Move

_Answer = TypeVar("_Answer")
_FAULTS = Exception, SystemExit
TEXT = "text"


@runtime_checkable
class Agent(Protocol):
    """Plays a move at a time, in many games at once.

    It may also have any of these:

    - `observation`: "cards" (the default), another of the env's, your own, or "text".
    - `mask_repeats`: True to have moves into earlier positions masked.
    - `take_back`, `supermoves`, `autoplay`: False to play without them.
    - `searches`: True if it looks ahead. The harness also notices that by itself.
    - `record`: an `AgentRecord`, which says how it was made.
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

    unit = "deal"
    """What `deal` numbers."""

    def __init__(self, agent: str, deal: int, problem: str, traceback: str = "") -> None:
        super().__init__(agent, deal, problem, traceback)
        self.traceback = traceback
        """The agent's own, as text, so that it survives the way back from a worker."""
        self.agent, self.deal, self.problem = agent, deal, problem

    def __str__(self) -> str:
        return f"agent {self.agent!r} failed on {self.unit} {self.deal}: {self.problem}"


def parameters_of(agent: Agent) -> list[str]:
    try:
        return list(inspect.signature(agent.act).parameters)
    except ValueError:  # a compiled function with no signature
        return ["observations", "masks"]


class NonsenseError(Exception):
    def __init__(self, problem: str, row: int | None = None) -> None:
        super().__init__(problem)
        self.row = row


def call_agent(name: str, deals: Array, call: Callable[[slice], _Answer]) -> _Answer:
    """Ask about all the games. If that fails, ask about each alone to find the deal at fault."""
    try:
        return call(slice(None))
    except _FAULTS as error:
        row = error.row if isinstance(error, NonsenseError) else None
        if row is None:
            row = _first_to_fail(call, len(deals))
        if isinstance(error, NonsenseError):
            raise AgentError(name, int(deals[row]), str(error)) from None
        problem = f"{type(error).__name__}: {error}"
        trace = "".join(traceback.format_exception(error))
        raise AgentError(name, int(deals[row]), problem, trace) from error


def _first_to_fail(call: Callable[[slice], object], n_games: int) -> int:
    for row in range(n_games if n_games > 1 else 0):
        try:
            call(slice(row, row + 1))
        except _FAULTS:
            return row
    return 0
