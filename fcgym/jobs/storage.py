"""Files and folders that survive a crash."""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

_UNFINISHED = ".fcgym-unfinished"
# Release 0.1 named its unfinished files NAME.PID.tmp.
_OLD_UNFINISHED = re.compile(
    r"((job|summary|run)\.json|config\.yaml|report\.html|(best|checkpoint)\.safetensors)\.[0-9]+\.tmp"
)
_LOCK = ".lock"
_SECONDS_BETWEEN_TRIES = (0.01, 0.03, 0.1, 0.3, 1, 2, 4, 8, 15, 30)


class StorageError(ValueError):
    """A stored file or folder is damaged, of another kind, or not to be overwritten."""


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """The system's error for a full disk names no file, or only an unfinished one."""
    try:
        yield
    except OSError as error:
        error.filename, error.filename2 = str(path), None
        raise


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Whatever happens, `path` holds either its old content or all of the new.

    Raises:
        OSError: which names `path`.
    """
    unfinished = path.with_name(f"{path.name}.{os.getpid()}{_UNFINISHED}")
    try:
        with naming_file(path):
            _write_through(unfinished, "wb", data)
            replace_patiently(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)


def append_durably(path: Path, data: bytes) -> None:
    with naming_file(path):
        _write_through(path, "ab", data)


def _write_through(path: Path, mode: str, data: bytes | Iterable[bytes]) -> None:
    with path.open(mode) as file:
        file.writelines([data] if isinstance(data, bytes | bytearray | memoryview) else data)
        file.flush()
        os.fsync(file.fileno())


def replace_patiently(source: Path, target: Path) -> None:
    """Windows refuses while a reader or a virus scanner has the target open."""
    for seconds in _SECONDS_BETWEEN_TRIES:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(seconds)
    source.replace(target)


def refuse_overwriting(path: Path) -> None:
    if path.exists():
        raise StorageError(f"{path} already exists; choose another name, or remove it")
    if not path.parent.is_dir():
        raise StorageError(f"cannot write {path}: the folder {path.parent} does not exist")


def check_same(folder: Path, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse to resume with other settings, by a StorageError that names each difference."""
    differences = list(differences_between(stored, json.loads(json.dumps(given))))
    if differences:
        raise StorageError(f"{folder} was made with other settings: {'; '.join(differences)}")


def differences_between(
    stored: Mapping[str, Any], given: Mapping[str, Any], prefix: str = ""
) -> Iterator[str]:
    for key in {**stored, **given}:
        old, new = stored.get(key), given.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from differences_between(old, new, f"{prefix}{key}.")
        elif old != new:
            yield f"{prefix}{key} was {old!r:.80}, now {new!r:.80}"


@contextmanager
def lock_folder(folder: Path, marker: str, resume: bool) -> Iterator[bool]:
    """Hold an output folder against other processes. Yield whether there is work to resume.

    `marker` is the file that the job writes first.

    Raises:
        StorageError: if the folder is in use, is another's, or has work and `resume` is false.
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
