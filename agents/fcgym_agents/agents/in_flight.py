"""Sends an overloaded server fewer requests at a time, and slowly more again."""

import contextlib
import math
import threading
from collections.abc import Iterator

_GROWTH = 0.02
"""After fifty rounds of requests, one more may be in flight."""


class InFlight:
    def __init__(self) -> None:
        self._limit = math.inf
        self._n_now = self._n_most = 0
        self._changed = threading.Condition()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return InFlight, ()  # a lock does not pickle

    @contextlib.contextmanager
    def request(self) -> Iterator[int]:
        """Wait for its turn. It gives the number of requests that may be in flight together."""
        with self._changed:
            self._changed.wait_for(lambda: self._n_now + 1 <= self._limit)
            self._n_now += 1
            self._n_most = max(self._n_most, self._n_now)
            width = int(min(self._limit, self._n_most))
        try:
            yield width
        finally:
            with self._changed:
                self._n_now -= 1
                self._limit += _GROWTH / self._limit
                self._changed.notify_all()

    def lower_to(self, limit: int) -> None:
        with self._changed:
            self._limit = min(self._limit, limit)
