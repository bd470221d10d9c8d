"""Stored descriptions: JSON that says its kind and its format version, with a checksum."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fcgym.jobs.migrations import MIGRATIONS, Content
from fcgym.jobs.storage import StorageError, write_atomically
from fcgym.version import __version__

_SEAL = "own_crc32"
_FIRST_SEALED_VERSION = 2


def format_version(kind: str) -> int:
    return 1 + len(MIGRATIONS.get(kind, ()))


def stamp(kind: str) -> Content:
    return {"format": f"fcgym-{kind}", "format_version": format_version(kind), "fcgym": __version__}


def dump_stamped(kind: str, content: Mapping[str, Any], sealed: bool = False) -> str:
    """JSON that says its kind and format version.

    fcgym's own kinds always get a checksum. `sealed` adds one to a kind of your own.
    """
    whole = json.loads(json.dumps(stamp(kind) | dict(content)))
    if sealed or format_version(kind) >= _FIRST_SEALED_VERSION:
        whole[_SEAL] = _checksum(whole)
    return json.dumps(whole, indent=2) + "\n"


def parse_stamped(text: str | bytes, kind: str, path: Path, *keys: str) -> Content:
    """Read what `dump_stamped` wrote in any release, in the latest form of its kind.

    Raises:
        StorageError: if it is damaged, of another kind or a later version, or lacks one of `keys`.
    """
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise StorageError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict) or content.get("format") != f"fcgym-{kind}":
        raise StorageError(f"{path} is damaged, or is not an fcgym {kind} file")
    version: Any = content.get("format_version")
    if version not in range(1, format_version(kind) + 1):
        raise StorageError(
            f"{path} has format version {version}, but fcgym {__version__} reads up to "
            f"version {format_version(kind)}; a later fcgym may open it"
        )
    for key in keys:
        if key not in content:
            raise StorageError(f"{path} is damaged: it has no {key!r}")
    is_sealed = _SEAL in content or version >= _FIRST_SEALED_VERSION
    if is_sealed and content.pop(_SEAL, None) != _checksum(content):
        raise StorageError(f"{path} is damaged: its checksum does not match")

    try:
        for migrate in MIGRATIONS.get(kind, ())[int(version) - 1 :]:
            migrate(content)
    except (KeyError, TypeError, AttributeError) as error:
        raise StorageError(f"{path} is damaged: {type(error).__name__}: {error}") from None
    return content


def _checksum(content: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def read_stamped(path: Path, kind: str, *keys: str) -> Content:
    try:
        return parse_stamped(path.read_bytes(), kind, path, *keys)
    except (FileNotFoundError, NotADirectoryError):
        raise StorageError(f"{path.parent} is not an fcgym {kind} folder: no {path.name}") from None


def write_stamped(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    write_atomically(path, dump_stamped(kind, content, sealed=True).encode())
