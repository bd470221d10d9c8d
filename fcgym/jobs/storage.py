"""Files and folders that survive a crash."""

import errno
import json
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

_UNFINISHED = ".fcgym-unfinished"
_LOCK, _LEASE = ".lock", ".lease"
_LEASE_SECONDS = 10
_NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL}
_SECONDS_BETWEEN_TRIES = (0.01, 0.03, 0.1, 0.3, 1, 2, 4, 8, 15, 30)

leases: dict[Path, str | None] = {}
"""The folders that this job holds by a lease, each with its token. Its workers get a copy."""


class StorageError(ValueError):
    """The error for a stored file or folder that cannot be used.

    The file or folder is damaged, is of the wrong kind, is in use, or must not be overwritten.
    This is a subclass of `ValueError`.
    """


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Make an OSError name `path`. A full disk's error names no file, or only a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno is not None:
            error.filename, error.filename2 = str(path), None
        raise


def write_atomically(path: Path, data: bytes | Iterable[bytes] | Callable[[Path], None]) -> None:
    """Write a file so that, even after a crash, it has either its old content or all of the new.

    Args:
        path: the file to create or replace. Its folder must exist.
        data: bytes, an iterable of bytes, or a function that writes to the path that it is given.

    Raises:
        OSError: if the write fails. The error names `path`.
        StorageError: if another process has taken over the folder that `lock_folder` held.
    """
    unfinished = path.with_name(f"{path.name}.{os.getpid()}{_UNFINISHED}")
    try:
        with naming_file(path):
            if callable(data):
                _write_by(data, unfinished)
            else:
                _write_through(unfinished, "wb", data)
            replace_patiently(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)


def _write_by(write: Callable[[Path], None], path: Path) -> None:
    """Call `write`, then restore the usual permissions: safetensors makes its files private."""
    path.touch()
    usual_mode = path.stat().st_mode
    write(path)
    if path.stat().st_mode != usual_mode:
        path.chmod(usual_mode)
    _write_through(path, "ab", b"")


def append_durably(path: Path, data: bytes | Iterable[bytes]) -> None:
    with naming_file(path):
        _write_through(path, "ab", data)


def cut_to(path: Path, size: int) -> None:
    """Truncate an append-only file to `size` bytes.

    An earlier holder of the folder's lease may have been suspended with the file open. So under a
    lease the file is replaced by a copy, which that process's later writes cannot reach.
    """
    with path.open("ab") as file:
        check_lease(path)
        file.truncate(size)
    if _leases_over(path):

        def copy(target: Path) -> None:
            shutil.copyfile(path, target)
            os.truncate(target, size)

        write_atomically(path, copy)


def _leases_over(path: Path) -> list[tuple[Path, str | None]]:
    held = leases.copy().items()
    return [(folder, token) for folder, token in held if path.resolve().is_relative_to(folder)]


def check_lease(path: Path) -> None:
    """Check the lease before `path` is changed. A lease runs out while its holder is suspended.

    Raises:
        StorageError: if another process has taken over the folder that `lock_folder` held.
    """
    for folder, token in _leases_over(path):
        # The lease's heartbeat would notice too late. A file that cannot be read proves nothing.
        owner = filelock.SoftFileLease(folder / _LEASE, lease_duration=_LEASE_SECONDS).owner
        is_lost = owner.token != token if owner else not (folder / _LEASE).exists()
        if is_lost:
            raise StorageError(f"another process took over {folder} while this one was suspended")


def _write_through(path: Path, mode: str, data: bytes | Iterable[bytes]) -> None:
    with path.open(mode) as file:
        check_lease(path)  # after opening the file: see `cut_to`
        file.writelines([data] if isinstance(data, bytes | bytearray | memoryview) else data)
        file.flush()
        os.fsync(file.fileno())


def replace_patiently(source: Path, target: Path) -> None:
    """Rename with retries: Windows refuses while a reader or virus scanner has the target open."""
    for seconds in _SECONDS_BETWEEN_TRIES:
        check_lease(target)
        try:
            source.replace(target)
            return
        except FileNotFoundError:
            check_lease(target)  # a new holder deletes unfinished files
            raise
        except PermissionError as error:
            if not hasattr(error, "winerror"):
                raise
            time.sleep(seconds)
    source.replace(target)


def refuse_overwriting(path: Path) -> None:
    if path.exists():
        raise StorageError(f"{path} already exists; choose another name, or remove it")
    if not path.parent.is_dir():
        raise StorageError(f"cannot write {path}: the folder {path.parent} does not exist")


def refuse_used_folder(folder: Path | None) -> None:
    if folder is not None and (names := _content_of(folder)):
        raise StorageError(f"{folder} is not empty: it has {names}. Use another folder")


def check_same(folder: Path, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Check that a job is resumed with the same settings that it was started with.

    Args:
        folder: the job's folder, which is used only in the error message.
        stored: the settings that the job stored, as read from JSON.
        given: the present settings, which `json.dumps` must accept.

    Raises:
        StorageError: if the settings differ. The message names each difference.
    """
    differences = list(differences_between(stored, json.loads(json.dumps(given))))
    if differences:
        raise StorageError(f"{folder} was made with other settings: {'; '.join(differences)}")


def without(value: Any, keys: Collection[str]) -> Any:
    """A copy of nested dicts and lists, without these keys at any depth."""
    if isinstance(value, dict):
        return {key: without(inner, keys) for key, inner in value.items() if key not in keys}
    return [without(each, keys) for each in value] if isinstance(value, list) else value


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
    """Lock a job's output folder against other processes, for the length of a `with` block.

    The context manager yields True if the folder holds earlier work to resume.

    Args:
        folder: the output folder, which is created if it does not exist.
        marker: the name of the file that the job writes first, and that shows earlier work.
        resume: whether a folder with earlier work is accepted.

    Raises:
        StorageError: if another process holds the folder, if it has files but no `marker`, or if
            it has earlier work and `resume` is false.
    """
    if folder.exists() and not folder.is_dir():
        raise StorageError(f"{folder} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    _check_unused(folder, marker, resume)  # before the lock's file goes into a stranger's folder
    try:
        lock = _acquired(folder)
    except filelock.Timeout:
        raise StorageError(f"another process is writing to {folder}") from None
    resolved = folder.resolve()
    if isinstance(lock, filelock.SoftFileLease):
        leases[resolved] = lock.token
    try:
        begun = _check_unused(folder, marker, resume)
        # This also stops a suspended holder of the lease from putting its file in place.
        for leftover in list(folder.glob(f"*{_UNFINISHED}")):
            leftover.unlink(missing_ok=True)
        yield begun
    finally:
        leases.pop(resolved, None)
        lock.release()


def _acquired(folder: Path) -> filelock.BaseFileLock:
    """Lock the folder by flock, or else by a lease, which runs out soon after its holder dies."""
    lock: filelock.BaseFileLock = filelock.FileLock(folder / _LOCK, fallback_to_soft=False)
    try:
        with naming_file(folder / _LOCK):
            lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        lock = filelock.SoftFileLease(folder.resolve() / _LEASE, lease_duration=_LEASE_SECONDS)
        lock.acquire(timeout=1.5 * _LEASE_SECONDS)
    return lock


def _check_unused(folder: Path, marker: str, resume: bool) -> bool:
    begun = (folder / marker).exists()
    if begun and not resume:
        raise StorageError(f"{folder} holds earlier results; use --resume, or another folder")
    if not begun:
        refuse_used_folder(folder)
    return begun


def _content_of(folder: Path) -> str:
    """The first few names in a folder, ignoring hidden files such as locks and Jupyter's."""
    paths = folder.iterdir() if folder.is_dir() else ()
    names = sorted(p.name for p in paths if p.name[0] != "." and p.suffix != _UNFINISHED)
    return ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3:,} more" if names[3:] else "")
