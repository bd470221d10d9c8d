"""A finished evaluation, and the ways to take it to a page or a paper."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fcgym.errors import one_of
from fcgym.evaluation.report.formats import as_csv, as_html, as_latex, as_text
from fcgym.evaluation.report.tables import Curves, tables
from fcgym.extras import require
from fcgym.jobs.journal import SUMMARY, read_records
from fcgym.jobs.storage import read_stamped, write_atomically

GAMES = "games.jsonl"
EXPORTS = ("csv", "tex", "pdf", "svg", "png")
_TABLE_WRITERS = {"csv": as_csv, "tex": as_latex}


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The outcome of `evaluate`. It prints as tables, in a notebook too."""

    summary: dict[str, Any]
    """The content of summary.json; docs/evaluation.md explains it."""
    folder: Path | None = None

    @classmethod
    def load(cls, folder: Path | str) -> "Evaluation":
        keys = ("settings", "solver", "agents", "pairs", "methods")
        stored = read_stamped(Path(folder) / SUMMARY, "evaluation", *keys)
        return cls({k: stored[k] for k in (*keys, "method_pairs") if k in stored}, Path(folder))

    def games(self) -> Iterator[dict[str, Any]]:
        """The lines of games.jsonl."""
        if self.folder is None:
            raise ValueError("the games were not kept: pass `out` to evaluate")
        return read_records(self.folder / GAMES)

    def dataframe(self) -> Any:
        """The games as a pandas DataFrame, with columns such as `mistake.kind`."""
        require("pandas", "a DataFrame")
        import pandas

        return pandas.json_normalize(list(self.games()))

    def write_report(self, path: Path | str, curves: Curves | None = None) -> None:
        """Write one self-contained HTML page. `curves` are those that training returns, by name."""
        require("viz", "a report")
        from fcgym.evaluation.report.page import report_page

        page = report_page(self.summary, curves or {})
        write_atomically(Path(path), page.encode(errors="replace"))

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

                found = [(c.name, c.image) for c in charts(self.summary, curves or {}, kind)]
            files |= {f"{name}.{kind}": data for name, data in found}
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            write_atomically(Path(folder, name), data)
        return [Path(folder, name) for name in files]

    def __str__(self) -> str:
        return "\n\n".join(map(as_text, tables(self.summary)))

    def _repr_html_(self) -> str:
        return "\n".join(as_html(table, "h4") for table in tables(self.summary))


def checked_exports(formats: Sequence[str]) -> list[str]:
    kinds = formats.replace(",", " ").split() if isinstance(formats, str) else formats
    for kind in kinds:
        one_of("a format to export", kind, EXPORTS)
        if kind not in _TABLE_WRITERS:
            require("viz", "a chart")
    return list(kinds)
