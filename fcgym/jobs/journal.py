"""A results folder: lines that only grow, and a job file that says how many of them count.

Lines are appended first, and the job file is then replaced in one step. So whenever a job
dies, the job file describes whole shards, and resuming cuts off what came after them.
"""

import hashlib
import io
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from fcgym.jobs.formats import read_stamped, write_stamped
from fcgym.jobs.storage import StorageError, append_durably, check_same, lock_folder

JOB = "job.json"
SUMMARY = "summary.json"
_LONGEST_DEALS = 10_000


class Journal:
    """Counts a job's progress. This one stores nothing."""

    def __init__(self) -> None:
        self.deals_done = 0
        self.totals: Counter[str] = Counter()
        self.remarks: dict[str, Any] = {}
        """For the summary's settings: which deals were done by earlier solvers or releases."""

    def add(self, n_deals: int, lines: Iterable[bytes], totals: Mapping[str, Any]) -> None:
        self.deals_done += n_deals
        self.totals.update(totals)

    def records(self) -> Iterator[dict[str, Any]]:
        return iter(())


class _StoredJournal(Journal):
    def __init__(self, path: Path, settings: Mapping[str, Any], resuming: bool) -> None:
        super().__init__()
        self._path = path
        self._settings = _abridged(settings)
        self._size = self._crc = 0
        if resuming:
            job = read_job(path.parent)
            self._take_up(job)
            finished_bytes = _check_lines(path, job)
        else:
            self._write_job()
            finished_bytes = 0
        with path.open("ab") as file:
            file.truncate(finished_bytes)

    def _take_up(self, job: dict[str, Any]) -> None:
        stored = _abridged(job["settings"])
        self.remarks = job["remarks"]
        # Verdicts are exact in every version, so a later solver may finish the job.
        solver, stored_solver = self._settings["solver_version"], stored.get("solver_version")
        check_same(self._path.parent, stored | {"solver_version": solver}, self._settings)
        if stored_solver != solver and job["deals_done"]:
            self.remarks.setdefault("earlier_solvers", {})[str(stored_solver)] = job["deals_done"]
        self.deals_done = job["deals_done"]
        self._size = job["size"]
        self._crc = job["crc32"]
        self.totals.update(job["totals"])

    def add(self, n_deals: int, lines: Iterable[bytes], totals: Mapping[str, Any]) -> None:
        append_durably(self._path, self._counted(lines))
        super().add(n_deals, lines, totals)
        self._write_job()

    def _counted(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        for line in lines:
            self._size += len(line)
            self._crc = zlib.crc32(line, self._crc)
            yield line

    def records(self) -> Iterator[dict[str, Any]]:
        return _records(self._path, self._size)

    def _write_job(self) -> None:
        counts = {"deals_done": self.deals_done, "size": self._size, "crc32": self._crc}
        content = {"settings": self._settings, "totals": self.totals, **counts}
        content["remarks"] = self.remarks
        write_stamped(self._path.parent / JOB, "job", content)


@contextmanager
def open_journal(
    folder: Path | None,
    name: str,
    settings: Mapping[str, Any],
    resume: bool,
) -> Iterator[Journal]:
    if folder is None:
        if resume:
            raise ValueError("--resume needs --out, the folder of the job")
        yield Journal()
        return
    with lock_folder(folder, JOB, resume) as resuming:
        journal = _StoredJournal(folder / name, settings, resuming)
        try:
            yield journal
        except Exception as error:
            error.add_note(f"the results so far are in {folder}, and --resume goes on from there")
            raise


def write_finished_job(
    folder: Path,
    name: str,
    lines: Iterable[bytes],
    n_deals: int,
    totals: Mapping[str, Any],
    kind: str,
    summary: Mapping[str, Any],
) -> None:
    """A folder as a job would leave it, for results that were joined from others."""
    with lock_folder(folder, JOB, resume=False):
        _StoredJournal(folder / name, summary["settings"], False).add(n_deals, lines, totals)
        write_stamped(folder / SUMMARY, kind, summary)


def _abridged(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The job file is written after each shard, so a long list of deals goes by its digest."""
    deals = settings.get("deals", "")
    if len(deals) > _LONGEST_DEALS:
        deals = f"a list with the SHA-256 {hashlib.sha256(deals.encode()).hexdigest()}"
    return {**settings, "deals": deals}


def read_job(folder: Path) -> dict[str, Any]:
    return read_stamped(folder / JOB, "job", "settings", "totals", "deals_done", "size", "crc32")


def stored_setting(folder: Path | None, resume: bool, name: str, default: Any) -> Any:
    """A resumed job keeps its own limits."""
    if resume and folder is not None and (folder / JOB).exists():
        return read_job(folder)["settings"].get(name, default)
    return default


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    """The finished lines of a job's file, after a check that they are as they were written."""
    job = read_job(path.parent)
    _check_lines(path, job)
    return _records(path, job["size"])


def _opened(path: Path) -> BinaryIO:
    return path.open("rb") if path.exists() else io.BytesIO()


def with_unix_ending(line: bytes) -> bytes:
    """git on Windows rewrites the ends of lines."""
    return line[:-2] + b"\n" if line.endswith(b"\r\n") else line


def _check_lines(path: Path, job: Mapping[str, Any]) -> int:
    """Return how many of the file's bytes hold the finished lines."""
    left, crc = job["size"], 0
    with _opened(path) as file:
        while left > 0 and (line := with_unix_ending(file.readline(left + 1))):
            left -= len(line)
            crc = zlib.crc32(line, crc)
        if left or crc != job["crc32"]:
            fault = "it is missing or cut short" if left > 0 else "its checksum does not match"
            raise StorageError(f"{path} is damaged: {fault}")
        return file.tell()


def _records(path: Path, size: int) -> Iterator[dict[str, Any]]:
    with _opened(path) as file:
        while size > 0:
            line = with_unix_ending(file.readline())
            size -= len(line)
            yield json.loads(line)
