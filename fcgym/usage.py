"""Counts the moves that a block of code makes, and records whether it calls the solver."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from fcgym.arrays import Array

OWN_REWARD = "of a function"


@dataclasses.dataclass
class Usage:
    """A counter of the moves made in a block of code, which also records any use of the solver.

    Write `with Usage().counting() as usage:`. The count covers all threads of the process, except
    that a training run or an evaluation on another thread is left out.
    """

    moves: int = 0
    """The number of moves made in any env, `GameBatch` or `Board`, copies included.

    Moves in the JAX env are not counted.
    """
    solver: bool = False
    """Whether the solver was called."""

    @contextlib.contextmanager
    def counting(self) -> Iterator[Self]:
        """Return a context manager that adds its block's usage to this counter and yields it.

        Blocks may nest.
        """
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
    """Whether the env's moves are counted. Under JAX they are not."""


@dataclasses.dataclass
class Watch(Usage):
    """A `Usage` with the further details that the harness and the trainer need."""

    envs: list[EnvInUse] = dataclasses.field(default_factory=list)
    is_validation_deal: Array | None = None
    """Whether each deal number's moves go uncounted. The last entry covers all higher numbers."""

    def looked_ahead(self, n_decisions: int = 0) -> bool:
        """Whether the agent called the solver, or made more moves than it had decisions.

        One move per decision is allowed, so that an agent with memory can follow its own game.
        """
        return self.solver or self.moves > n_decisions


class _ThisThread(threading.local):
    is_apart = False
    blind: frozenset[object] = frozenset()
    """The counting blocks that ignore this thread."""
    others: frozenset[int | None] = frozenset()
    """The threads that are ignored by any block that this thread opens."""


open_blocks: dict[object, tuple[Usage, int, frozenset[int | None]]] = {}
"""Each open block's counter, thread and ignored threads. If empty, hot paths skip counting."""
_this = _ThisThread()
_adding = threading.Lock()


@contextlib.contextmanager
def apart(blind: frozenset[object] = frozenset()) -> Iterator[None]:
    """Hide this thread from other threads' blocks, so that two jobs can run side by side.

    The blocks in `blind` ignore it too.
    """
    before = _this.is_apart, _this.blind
    _this.is_apart, _this.blind = True, _this.blind | blind
    try:
        yield
    finally:
        _this.is_apart, _this.blind = before


@contextlib.contextmanager
def uncounted(others: Iterable[threading.Thread] = ()) -> Iterator[None]:
    """Hide fcgym's own checks and validations from all blocks that are already open.

    Blocks opened inside this one ignore the threads in `others`.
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
    """Hide an evaluation from each open `Watch`, so that it does not count as training."""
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
    """Count one move for each of these deal numbers, apart from a `Watch`'s validation deals."""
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
    """The CPU time of this process and of its descendants, whether running or ended."""
    import psutil  # type: ignore[import-untyped]

    total, own = 0.0, psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with contextlib.suppress(psutil.Error):  # it has ended meanwhile
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
