"""Stored files, and the loop that every sharded job shares."""

from fcgym.jobs.formats import dump_stamped, parse_stamped
from fcgym.jobs.storage import StorageError, check_same, lock_folder, write_atomically

__all__ = [
    "StorageError",
    "check_same",
    "dump_stamped",
    "lock_folder",
    "parse_stamped",
    "write_atomically",
]
