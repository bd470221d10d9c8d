"""A summary as tables of strings, which both the terminal and the report show."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rich.cells import cell_len

SOLVER_ROW = "exact solver"
_SHOWN_BUDGETS = ("100", "1000", "10000", "100000")
_Summary = Mapping[str, Any]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def percent(share: float | None) -> str:
    """Two decimals, or as many as it takes not to show a near miss as 0% or 100%."""
    if share is None:
        return "-"
    digits = 2
    while 0 < share < 1 and round(100 * share, digits) in (0, 100):
        digits += 1
    return f"{100 * share:.{digits}f}%"


def _interval(result: _Summary) -> str:
    return " to ".join(map(percent, result["interval"]))


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}"


def heading(summary: _Summary) -> str:
    settings = summary["settings"]
    deals = settings["deals"] if len(settings["deals"]) <= 40 else settings["deals"][:37] + "..."
    take_back = "on" if settings["take_back"] else "off"
    return (
        f"Deals {deals} ({summary['solver']['games']:,}), "
        f"{settings['free_cells']} cells, take-back {take_back}"
    )


def _wins(summary: _Summary) -> Table:
    def row(name: str, result: _Summary, solvable: float | None, *traits: bool) -> list[str]:
        rates = [percent(result["win_rate"]), _interval(result), percent(solvable)]
        return [name, f"{result['wins']:,}", *rates, *("yes" if t else "no" for t in traits)]

    rows = [
        row(name, agent, agent["on_solvable"]["win_rate"], agent["mask_repeats"], agent["searches"])
        for name, agent in summary["agents"].items()
    ]
    rows.append(
        row(SOLVER_ROW, summary["solver"], 1 if summary["solver"]["wins"] else None, False, True)
    )
    header = [
        "agent",
        "wins",
        "win rate",
        "95% interval",
        "of solvable",
        "masks repeats",
        "searches",
    ]
    return Table(heading(summary), header, rows)


def _effort(summary: _Summary) -> Table:
    def row(name: str, result: _Summary, *lengths: float | None) -> list[str]:
        return [name, *map(_number, (*lengths, result["mean_nodes"], result["seconds"]))]

    rows = [
        row(name, agent, agent["both_won"]["mean_length"], agent["both_won"]["solver_mean_length"])
        for name, agent in summary["agents"].items()
    ]
    rows.append(row(SOLVER_ROW, summary["solver"], *[summary["solver"]["mean_length"]] * 2))
    solvers = "solver's best found" if summary["settings"]["short"] else "solver's first"
    header = ["agent", "decisions", solvers, "positions a deal", "seconds"]
    return Table("Length on deals that both won, and effort", header, rows)


def _by_key(summary: _Summary, title: str, key: str, show: Any) -> Table:
    results = {name: agent[key] for name, agent in summary["agents"].items() if key in agent}
    header = ["agent", *next(iter(results.values()), ())]
    return Table(title, header, [[name, *map(show, r.values())] for name, r in results.items()])


def _budgets(summary: _Summary) -> Table:
    n_deals = summary["solver"]["games"]
    title = "Win rate within so many expansions"
    table = _by_key(summary, title, "wins_within_nodes", lambda wins: percent(wins / n_deals))
    shown = [i for i, name in enumerate(table.header) if not i or name in _SHOWN_BUDGETS]
    header, *rows = ([row[i] for i in shown] for row in (table.header, *table.rows))
    return Table(title, header, rows if len(shown) > 1 else [])


def _comparisons(summary: _Summary) -> Iterator[Table]:
    pairs = [
        [
            f"{pair['first']} - {pair['second']}",
            f"{100 * pair['difference']:+.2f}",
            " to ".join(f"{100 * end:+.2f}" for end in pair["interval"]),
            f"{pair['only_first_won']:,}",
            f"{pair['only_second_won']:,}",
        ]
        for pair in summary["pairs"]
    ]
    header = ["agents", "points", "95% interval", "only first won", "only second won"]
    yield Table("Paired differences in win rate", header, pairs)
    methods = [
        [name, str(len(method["agents"])), percent(method["win_rate"]), _interval(method)]
        for name, method in summary["methods"].items()
    ]
    yield Table(
        "Means over seeds", ["method", "seeds", "win rate", "95% bootstrap interval"], methods
    )


def tables(summary: _Summary) -> list[Table]:
    def share(result: _Summary) -> str:
        return f"{percent(result['win_rate'])} of {result['games']:,}"

    found = [
        _wins(summary),
        _effort(summary),
        _by_key(summary, "How the lost games ended", "losses", "{:,}".format),
        _transposed(_by_key(summary, "The fatal move", "mistakes", "{:,}".format)),
        _budgets(summary),
        _transposed(
            _by_key(summary, "Win rate by the fewest cells needed", "by_fewest_cells", share)
        ),
        _by_key(summary, "Win rate with so many cells", "with_cells", share),
        *_comparisons(summary),
    ]
    return [table for table in found if table.rows]


def _transposed(table: Table) -> Table:
    header, *rows = map(list, zip(table.header, *table.rows, strict=True))
    return Table(table.title, ["", *header[1:]], rows)


def as_text(summary: _Summary) -> str:
    return "\n\n".join(map(_aligned, tables(summary)))


def _aligned(table: Table) -> str:
    # A user's name must not act on the terminal.
    rows = [[c if c.isprintable() else repr(c) for c in row] for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = [table.title]
    for name, *cells in rows:
        padded = (
            " " * (w - cell_len(cell)) + cell for cell, w in zip(cells, widths[1:], strict=True)
        )
        lines.append("  ".join(["", name + " " * (widths[0] - cell_len(name)), *padded]))
    return "\n".join(lines)
