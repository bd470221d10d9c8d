"""Crash-safe files, versioned JSON and output folders for jobs that can be resumed."""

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
