"""A job's output folder: an append-only file of lines, and job.json, which says how many count.

Lines are appended first, and job.json is then replaced atomically. So whenever a job dies,
job.json describes whole shards, and resuming cuts off any lines after them.
"""

import hashlib
import io
import json
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from fcgym.jobs.formats import read_stamped, typed, write_stamped
from fcgym.jobs.storage import (
    StorageError,
    append_durably,
    check_same,
    cut_to,
    lock_folder,
    without,
)

JOB = "job.json"
SUMMARY = "summary.json"
_LONGEST_DEALS = 10_000


class JobFile(msgspec.Struct):
    settings: dict[str, Any]
    n_done: int = 0
    size: int = 0
    """The size of the finished lines, in bytes."""
    crc32: int = 0
    totals: dict[str, Any] = {}
    earlier_solvers: dict[str, int] = {}
    """For each earlier solver version, the number of items done when a later one took over."""
    earlier_releases: dict[str, int] = {}
    """The same count for each earlier release of fcgym. The migrations fill it in."""
    code: dict[str, str | None] = {}
    """Checksums of the user's modules, as they were for the latest items."""


class Journal:
    """Counts a job's progress. This base class stores nothing."""

    def __init__(self) -> None:
        self.n_done = 0
        self.totals: Counter[str] = Counter()
        self.earlier_solvers: dict[str, int] = {}
        self.earlier_releases: dict[str, int] = {}
        self.edited: list[str] = []
        """The names in the job's `code` whose checksums have changed since the job stopped."""

    def add(self, n_items: int, lines: Iterable[bytes], totals: Mapping[str, Any]) -> None:
        self.n_done += n_items
        self.totals.update(totals)

    def save(self) -> None:
        """Write job.json now, without waiting for the next items."""

    def records(self) -> Iterator[dict[str, Any]]:
        return iter(())


class _StoredJournal(Journal):
    def __init__(self, folder: Path, name: str | None, job: JobFile) -> None:
        super().__init__()
        self._folder = folder
        self._path = folder / name if name else None
        self._job = job

    def open(self, resuming: bool, may_change: Collection[str]) -> None:
        if resuming:
            self._take_up(read_job(self._folder), may_change)
        else:
            self.save()
        if self._path:
            cut_to(self._path, _check_lines(self._path, self._job))

    def _take_up(self, job: JobFile, may_change: Collection[str]) -> None:
        stored, settings = _abridged(job.settings), self._job.settings
        if stored["command"] != settings["command"]:
            raise StorageError(
                f"{self._folder} is a folder of `fcgym {stored['command']}`, "
                f"not of `fcgym {settings['command']}`"
            )
        # Verdicts are exact in every version, so a later solver may finish the job.
        solver, stored_solver = settings.get("solver_version"), stored.get("solver_version")
        free = "solver_version", *may_change
        check_same(self._folder, without(stored, free), without(settings, free))
        if stored_solver != solver and job.n_done:
            job.earlier_solvers[str(stored_solver)] = job.n_done
        code = self._job.code
        self.edited = [name for name in code if job.code.get(name, code[name]) != code[name]]
        self._job = msgspec.structs.replace(job, settings=settings, code=code)
        self.earlier_solvers = job.earlier_solvers
        self.earlier_releases = job.earlier_releases
        super().add(job.n_done, (), job.totals)

    def add(self, n_items: int, lines: Iterable[bytes], totals: Mapping[str, Any]) -> None:
        if self._path:
            append_durably(self._path, self._counted(lines))
        super().add(n_items, lines, totals)
        self._job.n_done, self._job.totals = self.n_done, dict(self.totals)
        self.save()

    def save(self) -> None:
        write_stamped(self._folder / JOB, "job", self._job)

    def _counted(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        for line in lines:
            self._job.size += len(line)
            self._job.crc32 = zlib.crc32(line, self._job.crc32)
            yield line

    def records(self) -> Iterator[dict[str, Any]]:
        return _records(self._path, self._job.size) if self._path else iter(())


@contextmanager
def open_journal(
    folder: Path | None,
    name: str | None,
    settings: Mapping[str, Any],
    resume: bool,
    code: Mapping[str, str | None] | None = None,
    may_change: Collection[str] = (),
) -> Iterator[Journal]:
    if folder is None:
        if resume:
            raise ValueError("--resume needs --out, the folder of the job")
        yield Journal()
        return
    with lock_folder(folder, JOB, resume) as resuming:
        journal = _StoredJournal(folder, name, JobFile(_abridged(settings), code=dict(code or {})))
        journal.open(resuming, may_change)
        try:
            yield journal
        except Exception as error:
            error.add_note(f"the results so far are in {folder}, and --resume goes on from there")
            raise


def _abridged(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Replace a long list of deals by its digest, since job.json is written after each shard."""
    deals = settings.get("deals", "")
    if len(deals) <= _LONGEST_DEALS:
        return dict(settings)
    digest = hashlib.sha256(deals.encode()).hexdigest()
    return {**settings, "deals": f"a list with the SHA-256 {digest}"}


def read_job(folder: Path) -> JobFile:
    return typed(read_stamped(folder / JOB, "job"), JobFile, folder / JOB)


def stored_setting(folder: Path | None, resume: bool, name: str, default: Any) -> Any:
    """A setting's stored value if the job is being resumed, and otherwise `default`."""
    if resume and folder is not None and (folder / JOB).exists():
        return read_job(folder).settings.get(name, default)
    return default


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    """The finished lines of a job's file, after a check of their size and checksum."""
    job = read_job(path.parent)
    _check_lines(path, job)
    return _records(path, job.size)


def _opened(path: Path) -> BinaryIO:
    return path.open("rb") if path.exists() else io.BytesIO()


def with_unix_ending(line: bytes) -> bytes:
    """Undo the CRLF line ending that git on Windows may have put in."""
    return line[:-2] + b"\n" if line.endswith(b"\r\n") else line


def _check_lines(path: Path, job: JobFile) -> int:
    """Return how many of the file's bytes hold the finished lines."""
    left, crc = job.size, 0
    with _opened(path) as file:
        while left > 0 and (line := with_unix_ending(file.readline(left + 1))):
            left -= len(line)
            crc = zlib.crc32(line, crc)
        if left or crc != job.crc32:
            fault = "it is missing or cut short" if left > 0 else "its checksum does not match"
            raise StorageError(f"{path} is damaged: {fault}")
        return file.tell()


def _records(path: Path, size: int) -> Iterator[dict[str, Any]]:
    with _opened(path) as file:
        while size > 0:
            line = with_unix_ending(file.readline())
            size -= len(line)
            yield json.loads(line)
