"""What all results share: they print, show in a notebook, and export their tables and charts."""

import html
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fcgym.errors import one_of
from fcgym.evaluation.results import page
from fcgym.evaluation.results.formats import as_csv, as_html, as_latex, as_text, printable
from fcgym.evaluation.results.tables import Curves, Table
from fcgym.extras import require
from fcgym.jobs.storage import write_atomically

EXPORTS = ("csv", "tex", "pdf", "svg", "png")
_TABLE_WRITERS = {"csv": as_csv, "tex": as_latex}


class Results:
    summary: dict[str, Any]

    def _headline(self) -> str:
        """The answer, in a sentence."""
        raise NotImplementedError

    def _tables(self) -> Sequence[Table]:
        """The first is the one that prints."""
        raise NotImplementedError

    def _charts(self, kind: str, curves: Curves | None) -> Iterable[tuple[str, str, bytes]]:
        """Each with its name and its title."""
        return ()

    def write_report(self, path: Path | str) -> None:
        """Write a self-contained HTML page."""
        raise NotImplementedError

    def _write_page(self, path: Path | str, title: str, *figures: str) -> None:
        """The answer, then the figures' HTML, then the other tables."""
        first, *others = self._tables()
        opening = page.answer(self._headline(), first, self.summary["notes"])
        page.write_page(Path(path), title, [*opening, *figures, *map(as_html, others)])

    def __str__(self) -> str:
        sentences = map(printable, [self._headline(), *self.summary["notes"]])
        return f"{as_text(self._tables()[0])}\n\n" + "\n".join(sentences)

    def details(self) -> str:
        """The tables that printing leaves out."""
        return "\n\n".join(map(as_text, self._tables()[1:]))

    def _repr_html_(self) -> str:
        sentences = [self._headline(), *self.summary["notes"]]
        paragraphs = (f'<p class="tex2jax_ignore">{html.escape(each)}</p>' for each in sentences)
        return "\n".join([as_html(self._tables()[0], "h4"), *paragraphs])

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
                for table in self._tables():
                    files[f"{table.name}.{kind}"] = write(table).encode(errors="replace")
            else:
                for name, _, image in self._charts(kind, curves):
                    files[f"{name}.{kind}"] = image
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            write_atomically(Path(folder, name), data)
        return [Path(folder, name) for name in files]


def checked_exports(formats: Sequence[str]) -> list[str]:
    kinds = formats.replace(",", " ").split() if isinstance(formats, str) else formats
    for kind in kinds:
        one_of("a format to export", kind, EXPORTS)
        if kind not in _TABLE_WRITERS:
            require("viz", "a chart")
    return list(kinds)
