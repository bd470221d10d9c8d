"""Stamped JSON: files that state their kind and format version, with a checksum."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from fcgym.jobs.migrations import FIRST_SEALED_VERSION, FORMER_NAMES, MIGRATIONS, Content
from fcgym.jobs.storage import StorageError, write_atomically
from fcgym.version import __version__

_SEAL = "own_crc32"
STAMP = ("format", "format_version", "fcgym")
_Value = TypeVar("_Value")


def as_json(value: object) -> Any:
    """Convert a typed value to plain dicts and lists, as a round trip through JSON would."""
    return json.loads(_dumped(value))


def _dumped(value: object) -> str:
    def plain(other: Any) -> Any:
        return other.item() if isinstance(other, np.generic) else list(other)

    return json.dumps(msgspec.to_builtins(value, enc_hook=plain))


def typed(content: object, kind: type[_Value], path: Path) -> _Value:
    try:
        return msgspec.convert(content, kind, strict=False)
    except msgspec.ValidationError as error:
        raise StorageError(f"{path} is damaged: {error}") from None


class JsonLines:
    """Encodes values as JSON lines one at a time, since a transcript can be very long."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = values

    def __iter__(self) -> Iterator[bytes]:
        return (_dumped(value).encode() + b"\n" for value in self._values)


def format_version(kind: str) -> int:
    return 1 + len(MIGRATIONS.get(kind, ()))


def stamp(kind: str) -> Content:
    return {"format": f"fcgym-{kind}", "format_version": format_version(kind), "fcgym": __version__}


def dump_stamped(kind: str, content: Mapping[str, Any], sealed: bool = False) -> str:
    """Return JSON text of `content`, stamped with its kind, format version and fcgym's version.

    `parse_stamped` reads the text back.

    Args:
        kind: a name for this type of file, such as "evaluation".
        content: the values to store, which `json.dumps` must accept.
        sealed: whether to add a checksum. fcgym's own kinds get one in any case from their format
            version 2 on.
    """
    whole = json.loads(json.dumps(stamp(kind) | dict(content)))
    if sealed or format_version(kind) >= FIRST_SEALED_VERSION:
        whole[_SEAL] = _checksum(whole)
    return json.dumps(whole, indent=2) + "\n"


def parse_stamped(text: str | bytes, kind: str, path: Path, *keys: str) -> Content:
    """Parse JSON that `dump_stamped` wrote, and return it as a dict in its kind's latest format.

    Files from earlier releases are migrated, and a checksum is verified if there is one.

    Args:
        text: the content of the file.
        kind: the kind that the file must be of.
        path: the file's path, which is used only in error messages.
        *keys: top-level keys that the file must have.

    Raises:
        StorageError: if the text is damaged, is of another kind or a later format version, or
            lacks one of `keys`.
    """
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise StorageError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict) or not str(content.get("format")).startswith("fcgym-"):
        raise StorageError(f"{path} is damaged, or is not an fcgym {kind} file")
    if FORMER_NAMES.get(content["format"], content["format"]) != f"fcgym-{kind}":
        _check_seal(content, path)
        raise StorageError(f"{path} is a file of the kind {content['format']}, not fcgym-{kind}")
    version: Any = content.get("format_version")
    if version not in range(1, format_version(kind) + 1):
        raise StorageError(
            f"{path} has format version {version}, but fcgym {__version__} reads up to "
            f"version {format_version(kind)}; a later fcgym may open it"
        )
    for key in keys:
        if key not in content:
            raise StorageError(f"{path} is damaged: it has no {key!r}")
    _check_seal(content, path, is_required=version >= FIRST_SEALED_VERSION)

    try:
        for migrate in MIGRATIONS.get(kind, ())[int(version) - 1 :]:
            migrate(content)
    except (KeyError, TypeError, AttributeError) as error:
        raise StorageError(f"{path} is damaged: {type(error).__name__}: {error}") from None
    return content


def _check_seal(content: Content, path: Path, is_required: bool = False) -> None:
    if (is_required or _SEAL in content) and content.pop(_SEAL, None) != _checksum(content):
        raise StorageError(f"{path} is damaged: its checksum does not match")


def _checksum(content: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def read_stamped(path: Path, kind: str, *keys: str) -> Content:
    try:
        return parse_stamped(path.read_bytes(), kind, path, *keys)
    except (FileNotFoundError, NotADirectoryError):
        raise StorageError(f"{path.parent} is not an fcgym {kind} folder: no {path.name}") from None


def write_stamped(path: Path, kind: str, content: object) -> None:
    write_atomically(path, dump_stamped(kind, as_json(content), sealed=True).encode())
