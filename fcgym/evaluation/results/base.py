"""The base class of all results, which load, join, print, show in a notebook and export."""

import dataclasses
import functools
import html
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

from fcgym.errors import one_of
from fcgym.evaluation.results import page
from fcgym.evaluation.results.formats import as_csv, as_html, as_latex, as_text, printable
from fcgym.evaluation.results.tables import Chart, Curves, Table
from fcgym.extras import require
from fcgym.jobs.formats import as_json
from fcgym.jobs.storage import write_atomically

EXPORTS = ("csv", "tex", "pdf", "svg", "png")
_TABLE_WRITERS = {"csv": as_csv, "tex": as_latex}


class _Summary(Protocol):
    notes: list[str]


SummaryType = TypeVar("SummaryType", bound=_Summary)


class Part(NamedTuple):
    """A folder to compare, with the NAME of NAME=FOLDER."""

    label: str | None
    folder: Path


@dataclasses.dataclass(frozen=True, repr=False)
class Results(Generic[SummaryType]):
    _summary: SummaryType
    folder: Path | None = None
    """The folder that holds the results, or None if they were not stored."""

    _TITLE: ClassVar[str]
    _N_PRINTED: ClassVar[int] = 1
    """The number of leading tables that printing shows."""

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """The summary of the results, as a dict with the content of the stored summary file."""
        return dict(as_json(self._summary))

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """Load the results in a folder, and verify their summary by replaying the stored games.

        Raises:
            StorageError: if a file is damaged, a game does not replay, or a statistic is wrong.
        """
        raise NotImplementedError

    @classmethod
    def joined(cls, parts: Sequence[Part], out: Path | None) -> Self:
        """Verify and join several folders of this kind. Call `compare`, which uses this method."""
        raise NotImplementedError

    def _headline(self) -> str:
        """The main result, in a sentence or two."""
        raise NotImplementedError

    def _tables(self) -> Sequence[Table]:
        raise NotImplementedError

    def _printed(self) -> list[Table]:
        return [table for table in self._tables()[: self._N_PRINTED] if table.rows]

    def _others(self) -> Sequence[Table]:
        return self._tables()[self._N_PRINTED :]

    def _charts(self, kind: str, curves: Curves | None) -> Iterable[Chart]:
        return ()

    def _page_parts(self, path: Path, answer: list[str], curves: Curves | None) -> Iterable[str]:
        return [*answer, page.figures(self._charts("png", curves)), *map(as_html, self._others())]

    def __str__(self) -> str:
        sentences = map(printable, [self._headline(), *self._summary.notes])
        return "\n\n".join([*map(as_text, self._printed()), "\n".join(sentences)])

    def __repr__(self) -> str:
        return str(self)

    def details(self) -> str:
        """Return, as text, the further tables that printing the results leaves out."""
        return "\n\n".join(map(as_text, self._others()))

    def _repr_html_(self) -> str:
        sentences = [self._headline(), *self._summary.notes]
        paragraphs = (f'<p class="tex2jax_ignore">{html.escape(each)}</p>' for each in sentences)
        return "\n".join([*(as_html(table, "h4") for table in self._printed()), *paragraphs])

    def write_report(self, path: Path | str, curves: Curves | None = None) -> None:
        """Write a report with all tables and charts, as one self-contained HTML page.

        For an evaluation of games, post-mortems of the lost games go into a folder beside the page.

        Args:
            path: the HTML file to write.
            curves: learning curves to plot for an evaluation of games, by name, each as `train`
                returns it. The default is the curves in the agents' records.
        """
        answer = page.answer(self._headline(), self._printed(), self._summary.notes)
        page.write_page(Path(path), self._TITLE, self._page_parts(Path(path), answer, curves))

    def export(
        self,
        folder: Path | str,
        formats: Sequence[str] = ("csv", "tex", "pdf"),
        curves: Curves | None = None,
    ) -> list[Path]:
        """Write each table and chart to a file of its own, and return the paths of the files.

        Args:
            folder: the folder to write to, which is created if it does not exist.
            formats: any of "csv" and "tex" for the tables, and "pdf", "svg" and "png" for the
                charts. Charts need the `viz` extra.
            curves: learning curves to plot, as in `write_report`.
        """
        files = self._arrays()
        for kind in checked_exports(formats):
            if write := _TABLE_WRITERS.get(kind):
                for table in filter(lambda table: table.header, self._tables()):
                    files[f"{table.name}.{kind}"] = write(table).encode(errors="replace")
            else:
                files |= {f"{c.name}.{kind}": c.image for c in self._charts(kind, curves)}
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            write_atomically(Path(folder, name), data)
        return [Path(folder, name) for name in files]

    def _arrays(self) -> dict[str, bytes]:
        """Further files, by name, that an export writes whatever its formats."""
        return {}


def checked_exports(formats: Sequence[str]) -> list[str]:
    kinds = formats.replace(",", " ").split() if isinstance(formats, str) else formats
    for kind in kinds:
        one_of("a format to export", kind, EXPORTS)
        if kind not in _TABLE_WRITERS:
            require("viz", "a chart")
    return list(kinds)
