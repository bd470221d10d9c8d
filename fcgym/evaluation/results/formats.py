"""A table as text, HTML, CSV and LaTeX. Users' names stay text in each."""

import csv
import io
from html import escape

from fcgym.evaluation.results.latex import as_latex_text
from fcgym.evaluation.results.tables import Cell, Table

_CLASSES = {"95% interval": "interval", "remarks": "remarks"}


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
    """A tabular for the booktabs package."""

    def line(cells: list[str]) -> str:
        return " & ".join(map(_as_latex, cells)) + r" \\"

    return "\n".join(
        [
            f"% {table.title}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            *(r"\toprule", line(table.header), r"\midrule", *map(line, table.rows), r"\bottomrule"),
            "\\end{tabular}\n",
        ]
    )


def _as_latex(cell: str) -> str:
    if isinstance(cell, Cell):
        return cell.replace("%", r"\%").replace("-", "$-$")
    return as_latex_text(printable(cell))
