"""A finished evaluation, with its games, tables, charts and report."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.datasets.verdicts import SOLVABLE, UNKNOWN, UNSOLVABLE
from fcgym.env.batch import GameBatch
from fcgym.env.histories import joined_games
from fcgym.errors import one_of
from fcgym.evaluation.curves import CurvePoint, Validation
from fcgym.evaluation.games.joining import join_games
from fcgym.evaluation.games.migrations import read_games
from fcgym.evaluation.games.records import GAMES, GameRecord, checked_games
from fcgym.evaluation.games.report import tables
from fcgym.evaluation.games.settings import CHOSEN_RULES
from fcgym.evaluation.games.summarise import summarise
from fcgym.evaluation.games.summary import GamesSummary
from fcgym.evaluation.results.by_agent import AgentResults, Upgrade
from fcgym.evaluation.results.tables import Chart, Curves, Table
from fcgym.extras import require
from fcgym.jobs.formats import as_json
from fcgym.jobs.journal import JOB, read_job
from fcgym.jobs.spool import Spool


class Positions(NamedTuple):
    """The n positions in which an agent decided, game by game, with the solver's verdicts."""

    games: GameBatch
    """The positions, each with its history, under the rules that the agent played by."""
    deals: Array
    """int64 (n,): each position's deal number."""
    decisions: Array
    """int64 (n,): the number of decisions that the agent had already made in that game."""
    actions: Array
    """int64 (n,): the action that the agent chose."""
    verdicts: Array
    """int8 (n,): 1 if the position is winnable, 2 if it is lost, 3 if that is unknown."""


class Evaluation(AgentResults[GamesSummary]):
    """The results that `evaluate` returns: win rates, comparisons and the games themselves.

    The object prints as a table, and shows as one in a notebook. Its `summary` is the content of
    summary.json, which docs/evaluation.md explains.
    """

    _KIND, _TYPE, _LINES, _ITEM = "evaluation", GamesSummary, GAMES, "deal"
    _TITLE = "FreeCell evaluation"
    _join = staticmethod(join_games)

    def games(self) -> Iterator[dict[str, Any]]:
        """Return an iterator over the games, as one dict for each line of games.jsonl.

        Raises:
            ValueError: if the results' folder no longer has the games.
        """
        return map(as_json, self._lines())

    def positions(self, agent: str) -> Positions:
        """Return all n positions in which the named agent chose a move, with the solver's verdicts.

        Returns:
            A named tuple. `games` is a `GameBatch` of the positions. `deals`, `decisions` (the
                number made earlier in that game) and `actions` are int64 arrays (n,). `verdicts`
                is int8 (n,): 1 for winnable, 2 for lost and 3 for unknown. If the evaluation had
                `explain=False`, lost games are unknown unless the deal is unsolvable.

        Raises:
            ValueError: if no agent has this name, or the folder no longer has the games.
        """
        settings, records = self._summary.settings, self._summary.records
        one_of("the agent", agent, records)
        actions, verdicts = [], []

        def own_games() -> Iterator[GameRecord]:
            return (game for game in self._lines() if game.agent == agent)

        def batches() -> Iterator[tuple[GameBatch, Array]]:
            for game in own_games():
                played = game.replayed(settings)
                actions.append(played.actions.copy())
                verdicts.append(_verdicts(game))
                yield played.games(np.arange(game.length), rules, game.deal), played.hashes

        rules = next(own_games()).rules(settings, records[agent])
        games = joined_games(batches(), sum(game.length for game in own_games()), rules)
        return Positions(
            games, games.deals, games.steps, np.concatenate(actions), np.concatenate(verdicts)
        )

    def dataframe(self) -> Any:
        """Return a pandas DataFrame with a row for each game. This needs the `pandas` extra.

        Nested fields become columns with dotted names, such as `mistake.kind`.
        """
        require("pandas", "a DataFrame")
        import pandas

        return pandas.json_normalize(list(self.games()))

    @property
    def _has_games(self) -> bool:
        return self.folder is None or all((self.folder / name).exists() for name in (JOB, GAMES))

    def _lines(self, upgrade: Upgrade | None = None) -> Iterator[GameRecord]:
        if not self._has_games:
            raise ValueError(f"the games are gone: these results have no {GAMES}")
        return super()._lines(upgrade)

    def _read(self, stored: Iterable[Any], upgrade: Upgrade) -> Iterator[GameRecord]:
        return read_games(stored, self._summary.settings, self._summary.records, upgrade)

    def _recounted(self) -> tuple[GamesSummary, bool]:
        if self._has_games:
            return super()._recounted()
        warnings.warn(f"{self.folder} lacks {GAMES} or {JOB}: it is not checked", stacklevel=3)
        return self._summary, False

    def _count(self, lines: Iterable[GameRecord]) -> GamesSummary:
        assert self.folder
        settings, records = self._summary.settings, self._summary.records
        games = checked_games(lines, settings, records)
        totals = read_job(self.folder).totals
        return summarise(
            settings, records, games, self._summary.grouping, totals, self._summary.choices
        )

    def _kept(self, line: GameRecord, spool: Spool) -> GameRecord:
        if line.transcript is not None:
            line.transcript = spool.add_values(line.transcript)
        return line

    def _shared_settings(self) -> dict[str, Any]:
        return {name: getattr(self._summary.settings, name) for name in ("env_id", *CHOSEN_RULES)}

    def _headline(self) -> str:
        return tables.headline(self._summary)

    def _tables(self) -> Sequence[Table]:
        return [tables.overview(self._summary), *tables.details(self._summary)]

    def _charts(self, kind: str, curves: Curves | None) -> Iterable[Chart]:
        from fcgym.evaluation.games.report.charts import charts

        return charts(self._summary, _typed(curves) if curves else self._own_curves(), kind)

    def _own_curves(self) -> dict[str, Sequence[CurvePoint]]:
        """The agents' learning curves, with only the points validated on this evaluation's task."""
        settings = self._summary.settings
        rules = settings.free_cells, settings.ranks, settings.supermoves
        task = Validation(settings.env_id, settings.deals, *rules).task
        curves: dict[str, Sequence[CurvePoint]] = {}
        for name, record in self._summary.records.items():
            label = name if record.curve_is_whole else f"{name} (last stage only)"
            curves[label] = [point for point in record.curve if point.task == task]
        return curves

    def _page_parts(self, path: Path, answer: list[str], curves: Curves | None) -> Iterable[str]:
        require("viz", "a report")
        from fcgym.evaluation.games.report.page import report_parts

        games = self._lines() if self._has_games else ()
        charts = self._charts("png", curves)
        return report_parts(path, answer, self._summary, charts, games, self.folder)


def _typed(curves: Curves) -> dict[str, Sequence[CurvePoint]]:
    def point(given: Mapping[str, Any]) -> CurvePoint:
        return CurvePoint(**{key: given[key] for key in CurvePoint.__match_args__ if key in given})

    return {name: [*map(point, curve)] for name, curve in curves.items()}


def _verdicts(game: GameRecord) -> Array:
    if game.n_winnable is None:
        return np.full(game.length, UNKNOWN, np.int8)
    return np.where(np.arange(game.length) < game.n_winnable, SOLVABLE, UNSOLVABLE).astype(np.int8)
