"""A finished evaluation, and the ways to take it to a page or a paper."""

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fcgym.arrays import Array
from fcgym.datasets.arrays import SOLVABLE, UNKNOWN, UNSOLVABLE
from fcgym.env.batch import GameBatch
from fcgym.errors import one_of
from fcgym.evaluation.games import migrations
from fcgym.evaluation.games.checking import checked_summary, read_summary, stored_games
from fcgym.evaluation.games.game import GAMES, GameRecord
from fcgym.evaluation.games.settings import EvaluationSettings
from fcgym.evaluation.games.tables import details, headline, overview
from fcgym.evaluation.results.base import Results
from fcgym.evaluation.results.tables import Curves, Table
from fcgym.extras import require
from fcgym.jobs.journal import JOB


class Positions(NamedTuple):
    """The n positions in which an agent decided, game by game, with the solver's verdicts."""

    games: GameBatch
    """Under the rules that the agent played by, each with its history."""
    deals: Array
    """int64 (n,)"""
    decisions: Array
    """int64 (n,): how many it had made in that game before."""
    actions: Array
    """int64 (n,): what it played."""
    verdicts: Array
    """int8 (n,): 1 winnable, 2 lost, 3 unknown."""


@dataclasses.dataclass(frozen=True)
class Evaluation(Results):
    """The outcome of `evaluate`. It prints as a table, in a notebook too."""

    summary: dict[str, Any]
    """The content of summary.json; docs/evaluation.md explains it."""
    folder: Path | None = None
    """Where its games are, if they were stored."""
    _lines: Iterable[dict[str, Any]] | None = dataclasses.field(
        default=None, repr=False, compare=False
    )

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """Open a folder of results, replay its games, and check its summary against them.

        Raises:
            StorageError: if a file is damaged, a game does not replay, or a figure is wrong.
        """
        folder = Path(folder)
        summary = read_summary(folder)
        if (folder / JOB).exists() and (folder / GAMES).exists():
            return cls(checked_summary(folder, summary), folder)
        warnings.warn(f"{folder} lacks {GAMES} or {JOB}: it is not checked", stacklevel=2)
        return cls(summary, folder)

    def games(self) -> Iterator[dict[str, Any]]:
        """The lines of games.jsonl. If they are gone, it raises ValueError."""
        return (game.line() for game in self._records())

    def _records(self) -> Iterator[GameRecord]:
        settings = EvaluationSettings.of_summary(self.summary)
        if self._lines is not None:
            return (migrations.read_game(line, settings) for line in self._lines)
        if self.folder is None or not self._has_games:
            raise ValueError(f"the games are gone: these results have no {GAMES}")
        return stored_games(self.folder, settings)

    @property
    def _has_games(self) -> bool:
        files = [self.folder / name for name in (JOB, GAMES)] if self.folder else []
        return self._lines is not None or (bool(files) and all(map(Path.exists, files)))

    def positions(self, agent: str) -> Positions:
        """Every position in which this agent decided. Without `explain`, losses are unknown."""
        settings = EvaluationSettings.of_summary(self.summary)
        one_of("the agent", agent, settings.agents)
        batches, actions, verdicts = [], [], []
        for game in self._records():
            if game.agent == agent:
                played, numbers = game.replayed(settings), np.arange(game.length)
                batches.append(played.games(numbers, game.rules(settings), game.deal))
                actions.append(played.actions)
                verdicts.append(_verdicts(game))
        games = GameBatch.concatenate(batches)
        return Positions(
            games, games.deals, games.steps, np.concatenate(actions), np.concatenate(verdicts)
        )

    def dataframe(self) -> Any:
        """The games as a pandas DataFrame, with columns such as `mistake.kind`."""
        require("pandas", "a DataFrame")
        import pandas

        return pandas.json_normalize(list(self.games()))

    def write_report(self, path: Path | str, curves: Curves | None = None) -> None:
        """Write a self-contained HTML page, and in a folder beside it the lost games.

        `curves` are those that training returns, by name. By default they are the agents' own.
        """
        require("viz", "a report")
        from fcgym.evaluation.games.report import write_report

        games = self._records() if self._has_games else ()
        write_report(Path(path), self.summary, curves or self._curves(), games, self.folder)

    def _curves(self) -> Curves:
        curves = {}
        for name, agent in self.summary["agents"].items():
            if curve := agent["about"].get("curve"):
                is_whole = agent["about"].get("curve_is_whole", True)
                curves[name if is_whole else f"{name} (last stage only)"] = curve
        return curves

    def _headline(self) -> str:
        return headline(self.summary)

    def _tables(self) -> Sequence[Table]:
        return [overview(self.summary), *details(self.summary)]

    def _charts(self, kind: str, curves: Curves | None) -> Iterable[tuple[str, str, bytes]]:
        from fcgym.evaluation.results.charts import charts

        return charts(self.summary, curves or self._curves(), kind)


def _verdicts(game: GameRecord) -> Array:
    if game.n_winnable is None:
        return np.full(game.length, UNKNOWN, np.int8)
    return np.where(np.arange(game.length) < game.n_winnable, SOLVABLE, UNSOLVABLE).astype(np.int8)
