"""Tables and their cells, which the terminal, the page and the exports all show."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from fcgym.evaluation.results.scores import Difference
from fcgym.evaluation.results.statistics import Interval

MANY_AGENTS = 8
"""With more agents than this, tables and charts no longer compare every pair."""
Curves = Mapping[str, Sequence[Mapping[str, Any]]]


class Cell(str):
    """A numeric cell's text, with its one or two unrounded numbers. Other cells are plain `str`."""

    numbers: tuple[float | None, ...]

    def __new__(cls, shown: str, *numbers: float | None) -> Self:
        cell = super().__new__(cls, shown)
        cell.numbers = numbers
        return cell


class Table(NamedTuple):
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]


class Chart(NamedTuple):
    name: str
    title: str
    image: bytes


def percent(share: float | None) -> Cell:
    """Two decimals, or as many as it takes not to show a near miss as 0% or 100%."""
    if share is None:
        return Cell("-", None)
    digits = 2
    while 0 < share < 1 and round(100 * share, digits) in (0, 100):
        digits += 1
    return Cell(f"{100 * share:.{digits}f}%", share)


def points(share: float) -> Cell:
    return Cell(f"{100 * share:+.2f}", 100 * share)


def interval(ends: Interval | None, show: Callable[[float], Cell] = percent) -> Cell:
    if ends is None:
        return Cell("-", None, None)
    low, high = map(show, ends)
    return Cell(f"{low} to {high}", *low.numbers, *high.numbers)


def number(value: float | None) -> Cell:
    return Cell("-" if value is None else f"{value:,.1f}", value)


def count(value: int | None) -> Cell:
    return Cell("-" if value is None else f"{value:,}", value)


def table_of(name: str, title: str, rows: Sequence[Mapping[str, str]]) -> Table:
    """Build a table from rows that map headings to cells. Empty columns are left out."""
    headings = dict.fromkeys(heading for row in rows for heading in row)
    header = [h for h in headings if any(row.get(h, "") not in ("", "-") for row in rows)]
    return Table(name, title, header, [[row.get(h, "-") for h in header] for row in rows])


def difference_cells(pair: Difference) -> dict[str, str]:
    return {"points": points(pair.difference), "95% interval": interval(pair.interval, points)}


def lead_sentence(lead: Difference) -> str:
    """A sentence that gives the best agent's lead, and says whether it is more than noise."""
    low, high = (100 * end for end in lead.interval)
    verdict = "more than noise" if low > 0 else "within the noise"
    return (
        f"{lead.first} leads {lead.second} by {100 * lead.difference:.2f} points "
        f"(95% interval {low:+.2f} to {high:+.2f}), which is {verdict}."
    )
