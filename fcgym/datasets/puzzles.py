"""Puzzles of several levels as one file, on several workers, by a job that can be resumed."""

import dataclasses
import json
import shutil
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fcgym.arrays import Array
from fcgym.jobs.journal import Journal, open_journal
from fcgym.jobs.loop import JobOptions, spread
from fcgym.jobs.storage import refuse_overwriting, write_atomically
from fcgym.llm.generate import Candidate, Series, search_block
from fcgym.solver.weights import SOLVER_VERSION


@dataclasses.dataclass(frozen=True)
class PuzzleOrder:
    kind: str
    levels: Sequence[int]
    count: int
    """Of each level."""
    seed: int
    split: str

    def series(self) -> list[Series]:
        return [Series(self.kind, n, self.count, self.seed, self.split) for n in self.levels]


def unfinished_folder(path: Path) -> Path:
    """Where a job keeps the blocks that it has searched."""
    return path.with_name(f"{path.name}.unfinished")


def write_puzzles(order: PuzzleOrder, path: Path, options: JobOptions) -> None:
    """The file appears whole, or not at all."""
    order.series()  # a wrong argument is refused before anything is written
    refuse_overwriting(path)
    folder = unfinished_folder(path)
    settings = {"command": "puzzles", "solver_version": SOLVER_VERSION, **vars(order)}
    with open_journal(folder, "blocks.jsonl", settings, options.resume) as journal:
        for n_made, _ in enumerate(each_puzzle(order, options, journal), 1):
            if options.progress:
                options.progress(n_made)
        lines = (
            json.dumps(puzzle).encode() + b"\n"
            for puzzle in each_puzzle(order, JobOptions(), journal)
        )
        write_atomically(path, lines)
    shutil.rmtree(folder)


def each_puzzle(
    order: PuzzleOrder, options: JobOptions, journal: Journal | None = None
) -> Iterator[dict[str, Any]]:
    """From the blocks that the journal has, and then from new ones, which it gets."""
    journal = journal or Journal()
    by_level = {series.level: series for series in order.series()}
    for block in journal.records():
        series = by_level[block["level"]]
        series.next_block()
        yield from series.take(Candidate(*each) for each in block["candidates"])

    def blocks() -> Iterator[Array]:
        for series in by_level.values():
            while not series.is_complete:
                yield series.next_block()

    with spread(_search, blocks(), options, runs_in_kernels=False) as searched:
        for level, candidates in searched:
            if not by_level[level].is_complete:  # or the workers have run ahead
                line = json.dumps({"level": level, "candidates": candidates}).encode() + b"\n"
                journal.add(1, [line], {})
                yield from by_level[level].take(candidates)
            if all(series.is_complete for series in by_level.values()):
                return


def _search(block: Array, _cancel: threading.Event | None = None) -> tuple[int, list[Candidate]]:
    return int(block[1]), search_block(block)
