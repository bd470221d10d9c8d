"""Limits concurrent requests: fewer when a server is overloaded, and then slowly more again."""

import contextlib
import math
import threading
from collections.abc import Iterator

_GROWTH = 1.02
"""The factor by which each reply raises the limit, so that 35 replies double it."""


class InFlight:
    def __init__(self) -> None:
        self._limit = math.inf
        self._n_now = self._n_most = 0
        self._changed = threading.Condition()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return InFlight, ()  # a lock does not pickle

    @contextlib.contextmanager
    def request(self) -> Iterator[int]:
        """Wait for a free slot. Yield the number of requests that may be in flight together."""
        with self._changed:
            self._changed.wait_for(lambda: self._n_now + 1 <= self._limit)
            self._n_now += 1
            self._n_most = max(self._n_most, self._n_now)
            width = int(min(self._limit, self._n_most))
        try:
            yield width
            self._limit *= _GROWTH
        finally:
            with self._changed:
                self._n_now -= 1
                self._changed.notify_all()

    def lower_to(self, limit: int) -> None:
        self._limit = min(self._limit, limit)
