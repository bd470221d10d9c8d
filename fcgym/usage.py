"""Counts the moves that some code makes, and notices if it asks the solver."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from fcgym.arrays import Array

OWN_REWARD = "of a function"


@dataclasses.dataclass
class Usage:
    """What `with Usage().counting() as usage:` has seen in its block, in the whole process.

    A run or an evaluation on another thread keeps its own work to itself.
    """

    moves: int = 0
    """Made in any env, `GameBatch` or `Board`, copies included."""
    solver: bool = False
    """Whether the solver was asked."""

    @contextlib.contextmanager
    def counting(self) -> Iterator[Self]:
        """Add what this block does. Blocks may nest."""
        block = object()
        open_blocks[block] = self, threading.get_ident(), _this.others
        try:
            yield self
        finally:
            del open_blocks[block]


class EnvInUse(NamedTuple):
    reward: str
    deals: str
    is_counted: bool
    """Moves under JAX are not."""


@dataclasses.dataclass
class Watch(Usage):
    """All that the harness and the trainer notice."""

    envs: list[EnvInUse] = dataclasses.field(default_factory=list)
    is_validation_deal: Array | None = None
    """For each deal number, whether its moves are left out. The last entry stands for all above."""

    def looked_ahead(self, n_decisions: int = 0) -> bool:
        """An agent with memory may follow its game, a move a decision. More is looking ahead."""
        return self.solver or self.moves > n_decisions


class _ThisThread(threading.local):
    is_apart = False
    blind: frozenset[object] = frozenset()
    """The blocks that do not see it."""
    others: frozenset[int | None] = frozenset()
    """The threads that its new blocks do not see."""


open_blocks: dict[object, tuple[Usage, int, frozenset[int | None]]] = {}
"""Each with its thread, and those that it does not see. With none, a hot path need not count."""
_this = _ThisThread()
_adding = threading.Lock()


@contextlib.contextmanager
def apart(blind: frozenset[object] = frozenset()) -> Iterator[None]:
    """Other threads' blocks do not see this thread, so that two jobs can run side by side."""
    before = _this.is_apart, _this.blind
    _this.is_apart, _this.blind = True, _this.blind | blind
    try:
        yield
    finally:
        _this.is_apart, _this.blind = before


@contextlib.contextmanager
def uncounted(others: Iterable[threading.Thread] = ()) -> Iterator[None]:
    """For our own checks and validations, which are no part of anyone's training or play.

    The work of the `others` is no part of theirs.
    """
    before = _this.others
    _this.others |= {thread.ident for thread in others}
    try:
        with apart(frozenset(open_blocks.copy())):
            yield
    finally:
        _this.others = before


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """For an evaluation, which is no part of the training of the function that calls it."""
    blocks = open_blocks.copy()
    with apart(frozenset(block for block in blocks if isinstance(blocks[block][0], Watch))):
        yield


def _seeing() -> Iterator[Usage]:
    here = threading.get_ident()
    for block, (usage, thread, others) in open_blocks.copy().items():
        if block not in _this.blind and (here == thread or not (_this.is_apart or here in others)):
            yield usage


def count_moves(n_moves: int) -> None:
    for usage in _seeing() if open_blocks else ():
        with _adding:
            usage.moves += n_moves


def count_moves_in(deals: Array) -> None:
    """A move in a game of each of these deals."""
    for usage in _seeing():
        left_out = usage.is_validation_deal if isinstance(usage, Watch) else None
        n_left_out = 0 if left_out is None else int(left_out.take(deals, mode="clip").sum())
        with _adding:
            usage.moves += len(deals) - n_left_out


def note_solver() -> None:
    for usage in _seeing():
        usage.solver = True


def note_env(env: EnvInUse) -> None:
    for usage in _seeing():
        if isinstance(usage, Watch) and env not in usage.envs:
            usage.envs.append(env)


def cpu_seconds() -> float:
    """The CPU time of this process and of its descendants, be they running or ended."""
    import psutil  # type: ignore[import-untyped]

    total, own = 0.0, psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with contextlib.suppress(psutil.Error):  # it has ended meanwhile
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
