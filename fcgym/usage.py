"""Counts the moves that some code makes, and notices if it asks the solver."""

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator


@dataclasses.dataclass
class Usage:
    """What `with Usage().counting() as usage:` has seen in its block, on its own thread."""

    moves: int = 0
    """Made in any env, `GameBatch` or `Board`, copies included."""
    solver: bool = False
    """Whether the solver was asked."""

    @contextlib.contextmanager
    def counting(self) -> Iterator["Usage"]:
        """Add what this block does. Blocks may nest."""
        token = _counting.set((*_counting.get(), self))
        try:
            yield self
        finally:
            _counting.reset(token)


_counting: contextvars.ContextVar[tuple[Usage, ...]] = contextvars.ContextVar("usage", default=())
counters = _counting.get


@contextlib.contextmanager
def uncounted() -> Iterator[None]:
    """For our own checks and validations, which are no part of anyone's training or play."""
    token = _counting.set(())
    try:
        yield
    finally:
        _counting.reset(token)


def count_moves(n_moves: int) -> None:
    for usage in counters():
        usage.moves += n_moves


def note_solver() -> None:
    for usage in counters():
        usage.solver = True
