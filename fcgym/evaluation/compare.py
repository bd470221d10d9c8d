"""Any folders of one kind, checked and joined."""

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
    """Check folders of results by replaying their games, and compare all their agents.

    It needs no weights. Agents of one name and one recipe become the seeds of a method, and others
    of one name are told apart by their folders. The summary's `notes` say what was left out.

    Args:
        folders: one or more, all of games, of puzzles, or of the benchmark. `"NAME=FOLDER"`
            names an entry, or declares games or puzzles to be of a seed of the method NAME.
        out: a folder for the joint results.

    Returns:
        An `Evaluation`. For puzzles or a benchmark, results that print and export as it does.

    Raises:
        StorageError: if a game does not replay, or a summary disagrees with its games.
        ValueError: if the rules or the budgets differ, or no deal is in all.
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
