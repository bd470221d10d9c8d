"""Renders a table as text, HTML, CSV or LaTeX, with users' names escaped in each."""

import csv
import io
import textwrap
from collections.abc import Sequence
from html import escape

from fcgym.evaluation.results.latex import as_latex_text
from fcgym.evaluation.results.tables import Cell, Table

_CLASSES = {"95% interval": "interval", "remarks": "remarks"}
_AS_FOOTNOTES = "steps are", "remarks"
_SHORTEST_HEADING = 8


def printable(cell: str) -> str:
    return cell if cell.isprintable() else repr(cell)


def as_text(table: Table) -> str:
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    shown = Grid(box=None, padding=(0, 0, 0, 2), show_header=False)
    for column, name in enumerate(table.header):
        shown.add_column(justify="right" if column and name != "remarks" else "left")
    for row in (table.header, *table.rows):
        shown.add_row(*(Text(printable(cell)) for cell in row))
    file = io.StringIO()
    Console(file=file, width=10**6, color_system=None, force_jupyter=False).print(shown)
    return "\n".join([table.title, *map(str.rstrip, file.getvalue().splitlines())])


def as_html(table: Table, heading: str = "h2") -> str:
    def row(tag: str, cells: list[str]) -> str:
        shown = (
            f'<{tag} class="{_CLASSES.get(name, "")}">{escape(cell)}</{tag}>'
            for name, cell in zip(table.header, cells, strict=True)
        )
        return f"<tr>{''.join(shown)}</tr>"

    rows = "\n".join([row("th", table.header), *(row("td", cells) for cells in table.rows)])
    # The last two classes keep a notebook from reading a $ in a name as a formula.
    return (
        f"<{heading}>{escape(table.title)}</{heading}>\n"
        f'<div class="wide tex2jax_ignore mathjax_ignore"><table>\n{rows}\n</table></div>'
    )


def as_csv(table: Table) -> str:
    """Numbers are unrounded, rates are shares of 1, and an interval takes two columns."""

    def values(cell: str) -> tuple[object, ...]:
        if isinstance(cell, Cell):
            return cell.numbers
        if cell == "-":
            return (None,)
        name = printable(cell)
        return ("'" + name if name.lstrip()[:1] in ("=", "+", "-", "@") else name,)

    columns = zip(*table.rows, strict=True)
    widths = [max(len(values(cell)) for cell in column) for column in columns]
    header = []
    for name, width in zip(table.header, widths, strict=True):
        header += [f"{name}, low", f"{name}, high"] if width == 2 else [name]
    rows = [[value for name in header for value in values(name)]]
    for row in table.rows:
        cells = ((*values(cell), None)[:width] for cell, width in zip(row, widths, strict=True))
        rows.append([value for cell in cells for value in cell])
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return file.getvalue()


def as_latex(table: Table) -> str:
    """A tabular for booktabs, set to fit a page: units go in the heading, and remarks beneath."""
    columns = list(zip(table.header, zip(*table.rows, strict=True), strict=False))
    remarks = {n: cells for n, cells in columns if n in _AS_FOOTNOTES and not _has_numbers(cells)}
    columns = [(name, cells) for name, cells in columns if remarks.get(name) is not cells]
    notes = [_footnote({n: remarks[n][row] for n in remarks}) for row in range(len(table.rows))]
    marks = {note: f"$^{{{n}}}$" for n, note in enumerate(dict.fromkeys(filter(None, notes)), 1)}
    rows = [[*map(_latex_cell, row)] for row in zip(*(cells for _, cells in columns), strict=True)]
    for row, note in zip(rows, notes, strict=True):
        row[0] += marks.get(note, "")
    sides = ("r" if _has_numbers(cells) else "l" for _, cells in columns)
    heading, *body = (" & ".join(row) + r" \\" for row in ([*map(_latex_heading, columns)], *rows))
    lines = [
        f"% {printable(table.title)}",
        r"{\footnotesize\setlength{\tabcolsep}{3pt}%",
        rf"\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}",
        *(r"\toprule", heading, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"),
        *(rf"\par {mark}{as_latex_text(printable(note))}." for note, mark in marks.items()),
    ]
    return "\n".join(lines) + "}\n"


def _has_numbers(cells: Sequence[str]) -> bool:
    return any(isinstance(cell, Cell) for cell in cells)


def _footnote(cells: dict[str, str]) -> str:
    said = {name: cell for name, cell in cells.items() if cell not in ("", "-", "counted")}
    return "; ".join(cell if name == "remarks" else f"{name} {cell}" for name, cell in said.items())


def _latex_heading(column: tuple[str, Sequence[str]]) -> str:
    name, cells = column
    is_rate = any(isinstance(cell, Cell) and "%" in cell for cell in cells) and "%" not in name
    width = max(_SHORTEST_HEADING, *map(len, cells))
    lines = textwrap.wrap(printable(name), width, break_long_words=False) + ["(%)"] * is_rate
    heading = r"\\".join(map(as_latex_text, lines))
    return rf"\shortstack{{{heading}}}" if len(lines) > 1 else heading


def _latex_cell(cell: str) -> str:
    if cell == "-":
        return "--"
    if not isinstance(cell, Cell):
        return as_latex_text(printable(cell)).replace(" {-} ", " $-$ ")
    shown = cell.replace("%", "").replace("-", "$-$").replace(" to ", ", ")
    return f"{{[}}{shown}]" if len(cell.numbers) == 2 else shown
