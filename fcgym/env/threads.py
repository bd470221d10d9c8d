"""Runs a kernel over the parts of a batch, one on each thread."""

import itertools
import os
import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any

_Job = tuple[Callable[[slice], None], slice] | None


class Threads:
    """The threads start on first use, and again in a copy or a forked process.

    ThreadPoolExecutor's futures cost as much as stepping several hundred games.
    """

    def __init__(self, size: int, n_threads: int) -> None:
        self._arguments = size, n_threads
        ends = [size * i // n_threads for i in range(n_threads + 1)]
        self._parts = [slice(a, b) for a, b in itertools.pairwise(ends) if a < b]
        self._process = 0

    def run(self, work: Callable[[slice], None]) -> None:
        own, *others = self._parts
        if not others:
            work(own)
            return
        if self._process != os.getpid():
            self._start()
        for part in others:
            self._jobs.put((work, part))
        try:
            work(own)
            failures = [self._finished.get() for _ in others]
        except BaseException:
            self.close()  # answers still to come must not be taken for the next step's
            raise
        for failure in filter(None, failures):
            raise failure

    def close(self) -> None:
        if self._process == os.getpid():
            self._stop()
        self._process = 0

    def _start(self) -> None:
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        for _ in self._parts[1:]:
            threading.Thread(target=_serve, args=(self._jobs, self._finished), daemon=True).start()
        self._stop = weakref.finalize(self, self._jobs.put, None)
        self._process = os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, self._arguments


def _serve(jobs: queue.SimpleQueue[_Job], finished: queue.SimpleQueue[Exception | None]) -> None:
    while job := jobs.get():
        failure = None
        try:
            job[0](job[1])
        except Exception as error:
            failure = error
        del job  # it holds the env and the step's arrays
        finished.put(failure)
    jobs.put(None)  # for the next thread
