"""Stored files, and the loop that every sharded job shares."""

from fcgym.jobs.storage import (
    StorageError,
    check_same,
    claimed,
    dump_stamped,
    parse_stamped,
    write_atomically,
)

__all__ = [
    "StorageError",
    "check_same",
    "claimed",
    "dump_stamped",
    "parse_stamped",
    "write_atomically",
]
