"""Checks folders of results of one kind, and joins them into one comparison."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fcgym.evaluation.benchmark.folder import BENCHMARK
from fcgym.evaluation.benchmark.results import BenchmarkResult
from fcgym.evaluation.games.records import GAMES
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.puzzles.results import PuzzleResults
from fcgym.evaluation.puzzles.summary import ANSWERS
from fcgym.evaluation.results.base import Part, Results
from fcgym.evaluation.results.seeds import split_name
from fcgym.jobs.journal import JOB, read_job
from fcgym.jobs.storage import StorageError, refuse_used_folder

_KINDS: dict[str, type[Results[Any]]] = {
    "games": Evaluation,
    "puzzles": PuzzleResults,
    "a benchmark": BenchmarkResult,
}


def compare(folders: Sequence[Path | str], *, out: Path | str | None = None) -> Any:
    """Verify stored results by replaying their games, and return one comparison of their agents.

    No weights are needed. Agents in different folders that share a name and training settings
    become the seeds of one method. Other agents that share a name get their folder as a prefix.
    The summary's `notes` say what was left out.

    Args:
        folders: one or more folders of results, all of games, all of puzzles or all of the
            benchmark. The form `"NAME=FOLDER"` names a benchmark entry. For games or puzzles, it
            declares the folder's agent to be a seed of the method NAME.
        out: a new or empty folder in which to store the joint results.

    Returns:
        An `Evaluation`, or for puzzles and benchmarks an object that prints and exports like one.

    Raises:
        StorageError: if a game does not replay, or a summary disagrees with its games.
        ValueError: if the folders differ in kind, rules or benchmark track, or share no deal.
    """
    if isinstance(folders, str | Path) or not len(folders):
        raise ValueError("compare takes a list of one or more folders")
    named = dict.fromkeys(split_name(str(folder)) for folder in folders)
    parts = [Part(label, Path(path)) for label, path in named]
    joint = None if out is None else Path(out)
    refuse_used_folder(joint)
    kinds = {_kind_of(part.folder): part.folder for part in parts}
    if len(kinds) > 1:
        held = " and ".join(f"{folder} holds {kind}" for kind, folder in kinds.items())
        raise ValueError(f"only folders of one kind compare, but {held}")
    return _KINDS[next(iter(kinds))].joined(parts, joint)


def _kind_of(folder: Path) -> str:
    if (folder / "run.json").exists():
        raise StorageError(f"{folder} is a run, and has no games yet: give it to fcgym evaluate")
    if (folder / BENCHMARK).exists():
        return "a benchmark"
    if (folder / ANSWERS).exists():
        return "puzzles"
    if not (folder / JOB).exists():
        raise StorageError(f"{folder} is not a folder of fcgym's results: it has no {JOB}")
    command = read_job(folder).settings["command"]
    if command == "benchmark":
        return "a benchmark"
    if (folder / GAMES).exists() or command in ("evaluate", "compare"):
        return "games"
    raise StorageError(f"{folder} is a folder of `fcgym {command}`, which has no scores to compare")
