"""Checksums of users' code, to notice that it was edited while a job was stopped."""

import hashlib
import inspect
from pathlib import Path


def module_checksum(value: object) -> str | None:
    """Of the file that defines a module, class or function.

    None for a notebook's, and for a script's, since that is edited to say that it resumes.
    """
    if getattr(value, "__module__", None) == "__main__":
        return None
    try:
        data = Path(inspect.getfile(value)).read_bytes()  # type: ignore[arg-type]
    except (TypeError, OSError):
        return None
    return hashlib.sha256(b"\n".join(data.splitlines())).hexdigest()
