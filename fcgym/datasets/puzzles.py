"""Puzzles of several levels, on several workers, by a job that can be resumed."""

import itertools
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fcgym.arrays import Array
from fcgym.jobs.formats import JsonLines
from fcgym.jobs.journal import Journal
from fcgym.jobs.loop import Job, JobOptions, ShardResult, run_job
from fcgym.jobs.spool import Spool
from fcgym.jobs.storage import refuse_overwriting, write_atomically
from fcgym.llm.generate import Candidate, Series, search_block
from fcgym.solver.weights import SOLVER_VERSION


def _search(block: Array, _cancel: threading.Event | None = None) -> ShardResult:
    found = {"level": int(block[1]), "candidates": search_block(block)}
    return ShardResult([block], JsonLines([found]), content=found)


class MakePuzzles(Job):
    """A job whose items are blocks of deals to search. `on_puzzle` gets each puzzle, in order."""

    kind = "puzzle-blocks"
    lines_file = "blocks.jsonl"
    on_puzzle: Callable[[dict[str, Any]], object]

    def __init__(self, kind: str, levels: Sequence[int], count: int, seed: int, split: str) -> None:
        self._series = {level: Series(kind, level, count, seed, split) for level in levels}
        self.work = _search
        self.settings = {"command": "puzzles", "solver_version": SOLVER_VERSION, "kind": kind}
        self.settings |= {"levels": levels, "count": count, "seed": seed, "split": split}

    def recall(self, journal: Journal) -> None:
        for block in journal.records():
            self._series[block["level"]].next_block()
            self._take(**block)

    def shards(self, n_done: int) -> Iterator[Array]:
        for series in self._series.values():
            while not series.is_complete:
                yield series.next_block()

    def add(self, result: ShardResult) -> None:
        self._take(**result.content)

    def _take(self, level: int, candidates: Iterable[Sequence[Any]]) -> None:
        for puzzle in self._series[level].take(Candidate(*each) for each in candidates):
            self.on_puzzle(puzzle)
        self.is_complete = all(series.is_complete for series in self._series.values())


def unfinished_folder(path: Path) -> Path:
    """Where a job keeps the blocks that it has searched."""
    return path.with_name(f"{path.name}.unfinished")


def write_puzzles(
    job: MakePuzzles, path: Path, resume: bool, workers: int, progress: Callable[[int], None]
) -> None:
    """Run the job, and write its puzzles to `path` atomically."""
    refuse_overwriting(path)
    spool, counter = Spool(), itertools.count(1)

    def keep(puzzle: dict[str, Any]) -> None:
        spool.add_values([puzzle])
        progress(next(counter))

    job.on_puzzle = keep
    run_job(job, JobOptions(unfinished_folder(path), resume, workers))
    write_atomically(path, JsonLines(spool.whole()))
    shutil.rmtree(unfinished_folder(path))
