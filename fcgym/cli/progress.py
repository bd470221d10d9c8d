"""What a command says on standard error while the user waits."""

import functools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from fcgym.kernels.jit import on_compile

_SECONDS_BETWEEN_LINES = 10


def announce_compiling() -> AbstractContextManager[Any]:
    @functools.cache  # to say it once
    def announce() -> None:
        print("Compiling the kernels, once; this takes a few seconds.", file=sys.stderr)

    return on_compile(announce)


class Reporter(Protocol):
    def __call__(self, done: float, remark: str = "") -> None: ...


def showing_progress(unit: str, total: int) -> AbstractContextManager[Reporter]:
    """A bar on a terminal, and a line now and then in a log."""
    return _bar(unit, total) if sys.stderr.isatty() else _lines(unit, total)


@contextmanager
def _bar(unit: str, total: int) -> Iterator[Callable[..., None]]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.TextColumn("{task.completed:,} of {task.total:,} " + unit),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, remark="": bar.update(task, completed=done, description=remark)


@contextmanager
def _lines(unit: str, total: int) -> Iterator[Callable[..., None]]:
    last_line, last_time = "", time.monotonic()

    def report(done: float, remark: str = "") -> None:
        nonlocal last_line, last_time
        line = f"{done:,} of {total:,} {unit}  {remark}".rstrip()
        is_due = done >= total or time.monotonic() - last_time > _SECONDS_BETWEEN_LINES
        if is_due and line != last_line:
            last_line, last_time = line, time.monotonic()
            print(line, file=sys.stderr, flush=True)

    yield report
