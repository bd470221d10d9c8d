"""Checks that a stored summary agrees with the summary recomputed from its games."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fcgym.jobs.formats import STAMP, read_stamped
from fcgym.jobs.journal import JOB
from fcgym.jobs.storage import StorageError

_NOT_COUNTED = {"settings", "about", "record", "notes", "remarks", "fatal_examples", "is_counted"}


def read_summary(path: Path, kind: str) -> dict[str, Any]:
    if path.with_name(JOB).exists() and not path.exists():
        raise StorageError(
            f"{path.parent} is not finished: run the command that made it with --resume"
        )
    return {key: value for key, value in read_stamped(path, kind).items() if key not in STAMP}


def check_agreement(path: Path, stored: Any, counted: Any) -> None:
    if disagreement := next(_disagreements(stored, counted), None):
        raise StorageError(f"{path} disagrees with its games: {disagreement}")


def _disagreements(stored: Any, counted: Any, path: str = "") -> Iterator[str]:
    """Describe each mismatch among the statistics that both summaries have."""
    if isinstance(stored, dict) and isinstance(counted, dict):
        keys_are_names = path in ("agents.", "methods.")
        for key in stored:
            if key in counted and (keys_are_names or key not in _NOT_COUNTED):
                yield from _disagreements(stored[key], counted[key], f"{path}{key}.")
        if keys_are_names and list(stored) != list(counted):
            yield "it has other agents"
    elif isinstance(stored, list) and isinstance(counted, list):
        for index, pair in enumerate(zip(stored, counted, strict=False)):
            yield from _disagreements(*pair, f"{path}{index}.")
    elif not _agree(stored, counted):
        yield f"{path[:-1]} is {stored!r:.60}, but they give {counted!r:.60}"


def _agree(stored: Any, counted: Any) -> bool:
    if isinstance(stored, float) and isinstance(counted, float | int):
        return math.isclose(stored, counted, rel_tol=1e-9, abs_tol=1e-12)
    return bool(stored == counted)
