"""A finished evaluation, and the ways to take it to a page or a paper."""

import dataclasses
import html
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fcgym.errors import one_of
from fcgym.evaluation.checking import GAMES, checked_games
from fcgym.evaluation.report.formats import as_csv, as_html, as_latex, as_text, printable
from fcgym.evaluation.report.tables import Curves, tables
from fcgym.extras import require
from fcgym.jobs.formats import read_stamped
from fcgym.jobs.journal import JOB, SUMMARY, read_records
from fcgym.jobs.storage import write_atomically

EXPORTS = ("csv", "tex", "pdf", "svg", "png")
_KEYS = ("settings", "solver", "agents", "pairs", "methods", "method_pairs", "notes")
_TABLE_WRITERS = {"csv": as_csv, "tex": as_latex}


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The outcome of `evaluate`. It prints as tables, in a notebook too."""

    summary: dict[str, Any]
    """The content of summary.json; docs/evaluation.md explains it."""
    folder: Path | None = None
    """Where its games are, if they were kept."""

    @classmethod
    def load(cls, folder: Path | str) -> "Evaluation":
        """Open a folder of results, replay its games, and check its summary against them.

        Raises:
            StorageError: if a file is damaged, a game does not replay, or a figure is wrong.
        """
        folder = Path(folder)
        summary = read_summary(folder)
        if not (folder / JOB).exists() or not (folder / GAMES).exists():
            warnings.warn(f"{folder} lacks {GAMES} or {JOB}: it is not checked", stacklevel=2)
        elif n_games := sum("corrected" in game for game in checked_games(folder, summary)):
            summary["notes"].append(
                f"{n_games:,} plans break the repeat mask or the time limit, which fcgym 0.1 let "
                "pass. `fcgym compare` counts them as lost."
            )
        return cls(summary, folder)

    def games(self) -> Iterator[dict[str, Any]]:
        """The lines of games.jsonl. If there is no folder, it raises ValueError."""
        if self.folder is None:
            raise ValueError("the games were not kept: pass `out` to evaluate")
        return read_records(self.folder / GAMES)

    def dataframe(self) -> Any:
        """The games as a pandas DataFrame, with columns such as `mistake.kind`."""
        require("pandas", "a DataFrame")
        import pandas

        return pandas.json_normalize(list(self.games()))

    def write_report(self, path: Path | str, curves: Curves | None = None) -> None:
        """Write a self-contained HTML page, and in a folder beside it the games that it links to.

        `curves` are those that training returns, by name. By default they are the agents' own.
        """
        require("viz", "a report")
        from fcgym.evaluation.report.page import write_report

        games = self.games() if self.folder and (self.folder / GAMES).exists() else ()
        write_report(Path(path), self.summary, curves or self._curves(), games)

    def _curves(self) -> Curves:
        curves = {}
        for name, agent in self.summary["agents"].items():
            if curve := agent.get("about", {}).get("curve"):
                is_whole = agent["about"].get("curve_is_whole", True)
                curves[name if is_whole else f"{name} (last stage only)"] = curve
        return curves

    def export(
        self,
        folder: Path | str,
        formats: Sequence[str] = ("csv", "tex", "pdf"),
        curves: Curves | None = None,
    ) -> list[Path]:
        """Write each table as csv or tex, and each chart as pdf, svg or png. Return the files."""
        files: dict[str, bytes] = {}
        for kind in checked_exports(formats):
            if write := _TABLE_WRITERS.get(kind):
                found = [(t.name, write(t).encode(errors="replace")) for t in tables(self.summary)]
            else:
                from fcgym.evaluation.report.charts import charts

                found = [
                    (c.name, c.image) for c in charts(self.summary, curves or self._curves(), kind)
                ]
            files |= {f"{name}.{kind}": data for name, data in found}
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            write_atomically(Path(folder, name), data)
        return [Path(folder, name) for name in files]

    def __str__(self) -> str:
        return "\n\n".join(
            [*map(as_text, tables(self.summary)), *map(printable, self.summary.get("notes", ()))]
        )

    def _repr_html_(self) -> str:
        notes = (f"<p>{html.escape(note)}</p>" for note in self.summary.get("notes", ()))
        return "\n".join([*(as_html(table, "h4") for table in tables(self.summary)), *notes])


def read_summary(folder: Path) -> dict[str, Any]:
    stored = read_stamped(folder / SUMMARY, "evaluation", *_KEYS[:-2])
    return {key: stored[key] for key in _KEYS}


def checked_exports(formats: Sequence[str]) -> list[str]:
    kinds = formats.replace(",", " ").split() if isinstance(formats, str) else formats
    for kind in kinds:
        one_of("a format to export", kind, EXPORTS)
        if kind not in _TABLE_WRITERS:
            require("viz", "a chart")
    return list(kinds)
