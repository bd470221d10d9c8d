"""Calls an agent, and names the deal or the puzzle on which it fails."""

import inspect
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fcgym.arrays import Array
from fcgym.evaluation.agent import Agent, AgentError
from fcgym.kernels.rules import N_ACTIONS

_Answer = TypeVar("_Answer")
_FAULTS = Exception, SystemExit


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
    """Call the agent on all games. If that fails, try each alone to find the deal at fault."""
    try:
        return call(slice(None))
    except _FAULTS as error:
        row = error.row if isinstance(error, NonsenseError) else None
        if row is None:
            row = _first_to_fail(call, len(deals))
        if isinstance(error, NonsenseError):
            raise AgentError(name, int(deals[row]), str(error)) from None
        raise agent_error(name, deals[row], error) from error


def agent_error(name: str, deal: int, error: BaseException, prefix: str = "") -> AgentError:
    trace = "".join(traceback.format_exception(error))
    return AgentError(name, int(deal), f"{prefix}{type(error).__name__}: {error}", trace)


def _first_to_fail(call: Callable[[slice], object], n_games: int) -> int:
    for row in range(n_games if n_games > 1 else 0):
        try:
            call(slice(row, row + 1))
        except _FAULTS:
            return row
    return 0


def checked_actions(answer: Any, wanted: int, known: range = range(N_ACTIONS)) -> Array:
    actions = np.asarray(answer)
    if actions.shape != (wanted,) or actions.dtype.kind not in "iu":
        raise NonsenseError(
            f"act must return one integer for each of its {wanted} game(s), "
            f"not {type(answer).__name__} of {actions.dtype} and shape {actions.shape}"
        )
    outside = np.flatnonzero((actions < known.start) | (actions >= known.stop))
    if len(outside):
        problem = f"{actions[outside[0]]} is not an action ({known.start} to {known.stop - 1})"
        raise NonsenseError(problem, int(outside[0]))
    return actions.astype(np.int64)
