"""JSON lines that are kept in a temporary file, to save memory."""

import json
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from fcgym.jobs.formats import JsonLines

_BYTES_IN_MEMORY = 1 << 22


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        self._size = 0
        weakref.finalize(self, self._file.close)

    def add(self, lines: Iterable[bytes]) -> "Spooled":
        """Append lines of JSON, and return a view of them."""
        with self._lock:
            start = self._file.seek(self._size)
            for line in lines:
                self._size += self._file.write(line)
            return Spooled(self, start, self._size)

    def add_values(self, values: Iterable[Any]) -> "Spooled":
        return self.add(JsonLines(values))

    def whole(self) -> "Spooled":
        return Spooled(self, 0, self._size)

    def line_at(self, offset: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.readline()


class Spooled:
    """The values of a range of a spool's lines, read again on each iteration. Pickles as a list."""

    def __init__(self, spool: Spool, start: int, stop: int) -> None:
        self._spool = spool
        self._start = start
        self._stop = stop

    def __iter__(self) -> Iterator[Any]:
        offset = self._start
        while offset < self._stop:
            line = self._spool.line_at(offset)
            offset += len(line)
            yield json.loads(line)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
