"""Calls into a user's agent, whose faults become AgentErrors that name the deal."""

import traceback
from collections.abc import Callable
from typing import TypeVar

from fcgym.arrays import Array
from fcgym.evaluation.agent import AgentError

_Answer = TypeVar("_Answer")
_FAULTS = Exception, SystemExit


class NonsenseError(Exception):
    def __init__(self, problem: str, row: int | None = None) -> None:
        super().__init__(problem)
        self.row = row


def asked(name: str, deals: Array, ask: Callable[[slice], _Answer]) -> _Answer:
    """Ask about all the games. If that fails, ask about each alone to find the deal at fault."""
    try:
        return ask(slice(None))
    except _FAULTS as error:
        row = error.row if isinstance(error, NonsenseError) else None
        if row is None:
            row = next((i for i in range(len(deals)) if _fails(ask, slice(i, i + 1))), 0)
        if isinstance(error, NonsenseError):
            raise AgentError(name, int(deals[row]), str(error)) from None
        problem, trace = f"{type(error).__name__}: {error}", traceback.format_exception(error)
        raise AgentError(name, int(deals[row]), problem, "".join(trace)) from error


def _fails(ask: Callable[[slice], object], rows: slice) -> bool:
    try:
        ask(rows)
    except _FAULTS:
        return True
    return False
