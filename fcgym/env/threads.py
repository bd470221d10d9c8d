"""Runs a kernel over the parts of a batch, on several threads."""

import itertools
import os
import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any

_Job = Callable[[], None] | None
_SHARES_PER_THREAD = (5, 2, 1)
"""The relative sizes of parts. They shrink, so threads finish together even if one starts late."""


class Threads:
    """The threads start on first use, and again in a copy or a forked process.

    ThreadPoolExecutor's futures cost as much as stepping several hundred games.
    """

    def __init__(self, size: int, n_threads: int) -> None:
        self._arguments = size, n_threads
        self._n_helpers = min(n_threads, size) - 1
        shares = sorted(_SHARES_PER_THREAD * n_threads, reverse=True) if self._n_helpers else [1]
        ends = [size * done // sum(shares) for done in itertools.accumulate(shares, initial=0)]
        self._parts = [slice(a, b) for a, b in itertools.pairwise(ends) if a < b]
        self._process = 0

    def run(self, work: Callable[[slice], None]) -> None:
        if not self._n_helpers:
            work(self._parts[0])
            return
        if self._process != os.getpid():
            self._start()
        remaining = iter(self._parts)

        def take_parts() -> None:
            for part in remaining:
                work(part)

        try:
            for _ in range(self._n_helpers):
                self._jobs.put(take_parts)
            take_parts()
            failures = [self._finished.get() for _ in range(self._n_helpers)]
        except BaseException:
            # No thread may still be stepping games, or report late, when the next call comes.
            self.close()
            for helper in self._helpers:
                helper.join()
            raise
        if failure := next(filter(None, failures), None):
            raise failure

    def close(self) -> None:
        if self._process == os.getpid():
            self._stop()
        self._process = 0

    def _start(self) -> None:
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        self._helpers = [
            threading.Thread(target=_serve, args=(self._jobs, self._finished), daemon=True)
            for _ in range(self._n_helpers)
        ]
        for helper in self._helpers:
            helper.start()
        self._stop = weakref.finalize(self, self._jobs.put, None)
        self._process = os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, self._arguments


def _serve(jobs: queue.SimpleQueue[_Job], finished: queue.SimpleQueue[Exception | None]) -> None:
    while job := jobs.get():
        failure = None
        try:
            job()
        except Exception as error:
            failure = error
        del job  # an idle thread must not keep the env and the step's arrays alive
        finished.put(failure)
    jobs.put(None)  # for the next thread
