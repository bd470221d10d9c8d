"""Files that survive a crash, and that say what they are."""

import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from fcgym.version import __version__

FORMAT_VERSION = 1
_UNFINISHED = ".fcgym-unfinished"
# Release 0.1 named its unfinished files NAME.PID.tmp.
_OLD_UNFINISHED = re.compile(
    r"((job|summary|run)\.json|config\.yaml|report\.html|(best|checkpoint)\.safetensors)\.[0-9]+\.tmp"
)
_LOCK = ".lock"
_SEAL = "own_crc32"


class StorageError(ValueError):
    """A stored file or folder is damaged, of another kind, or not to be overwritten."""


def write_atomically(path: Path, data: bytes) -> None:
    """Whatever happens, `path` holds either its old content or all of the new."""
    unfinished = path.with_name(f"{path.name}.{os.getpid()}{_UNFINISHED}")
    try:
        with unfinished.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"fcgym-{kind}", "format_version": FORMAT_VERSION, "fcgym": __version__}


def parse_stamped(text: str | bytes, kind: str, path: Path, *keys: str) -> dict[str, Any]:
    """Read JSON that `dump_stamped` wrote for this kind, and that must have these keys."""
    try:
        content = json.loads(text)
    except ValueError as error:
        raise StorageError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict) or content.get("format") != f"fcgym-{kind}":
        raise StorageError(f"{path} is not an fcgym {kind} file")
    if content.get("format_version") != FORMAT_VERSION:
        raise StorageError(
            f"{path} has format version {content.get('format_version')}, but fcgym {__version__} "
            f"reads version {FORMAT_VERSION}; a later fcgym may open it"
        )
    for key in keys:
        if key not in content:
            raise StorageError(f"{path} is damaged: it has no {key!r}")
    if _SEAL in content and content.pop(_SEAL) != _seal(content):
        raise StorageError(f"{path} is damaged: its checksum does not match")
    return content


def _seal(content: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def read_stamped(path: Path, kind: str, *keys: str) -> dict[str, Any]:
    try:
        return parse_stamped(path.read_bytes(), kind, path, *keys)
    except (FileNotFoundError, NotADirectoryError):
        raise StorageError(f"{path.parent} is not an fcgym {kind} folder: no {path.name}") from None


def dump_stamped(kind: str, content: Mapping[str, Any], sealed: bool = False) -> str:
    """JSON that says its kind and format version. `sealed` adds a checksum."""
    whole = stamp(kind) | dict(content)
    if sealed:
        whole[_SEAL] = _seal(whole)
    return json.dumps(whole, indent=2) + "\n"


def write_stamped(path: Path, kind: str, content: Mapping[str, Any], sealed: bool = False) -> None:
    write_atomically(path, dump_stamped(kind, content, sealed).encode())


def refuse_overwriting(path: Path) -> None:
    if path.exists():
        raise StorageError(f"{path} already exists; choose another name, or remove it")
    if not path.parent.is_dir():
        raise StorageError(f"cannot write {path}: the folder {path.parent} does not exist")


def check_same(folder: Path, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse to resume with other settings."""
    differences = list(_differences(stored, json.loads(json.dumps(given))))
    if differences:
        raise StorageError(f"{folder} was made with other settings: {'; '.join(differences)}")


def _differences(
    stored: Mapping[str, Any], given: Mapping[str, Any], prefix: str = ""
) -> Iterator[str]:
    for key in {**stored, **given}:
        old, new = stored.get(key), given.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new, f"{prefix}{key}.")
        elif old != new:
            yield f"{prefix}{key} was {old!r:.80}, now {new!r:.80}"


@contextmanager
def claimed(folder: Path, marker: str, resume: bool) -> Iterator[bool]:
    """Hold an output folder against other processes. Yield whether there is work to resume.

    `marker` is the file that the job writes first.
    """
    if folder.exists() and not folder.is_dir():
        raise StorageError(f"{folder} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    _check_unused(folder, marker, resume)  # before the lock's file goes into a stranger's folder
    lock = filelock.FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise StorageError(f"another process is writing to {folder}") from None
    try:
        begun = _check_unused(folder, marker, resume)
        for leftover in filter(_is_unfinished, list(folder.iterdir())):
            leftover.unlink()
        yield begun
    finally:
        lock.release()


def _check_unused(folder: Path, marker: str, resume: bool) -> bool:
    begun = (folder / marker).exists()
    if begun and not resume:
        raise StorageError(f"{folder} holds earlier results; use --resume, or another folder")
    if not begun and any(p.name != _LOCK and not _is_unfinished(p) for p in folder.iterdir()):
        raise StorageError(f"{folder} is not empty, and has no {marker}; use another folder")
    return begun


def _is_unfinished(path: Path) -> bool:
    return path.suffix == _UNFINISHED or bool(_OLD_UNFINISHED.fullmatch(path.name))
