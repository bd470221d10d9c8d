"""A summary as tables, which the terminal, the page and the exports all show."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from fcgym.env.tasks import ENV_ID
from fcgym.evaluation.rules import Rules

SOLVER_ROW = "exact solver"
_SHOWN_BUDGETS = ("100", "1000", "10000", "100000")
Summary = Mapping[str, Any]
Curves = Mapping[str, Sequence[Mapping[str, Any]]]


class Figure(str):
    """A cell as it is shown, with its one or two numbers unrounded. Any other cell is text."""

    numbers: tuple[float | None, ...]

    def __new__(cls, shown: str, *numbers: float | None) -> Self:
        figure = super().__new__(cls, shown)
        figure.numbers = numbers
        return figure


class Table(NamedTuple):
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]


def percent(share: float | None) -> Figure:
    """Two decimals, or as many as it takes not to show a near miss as 0% or 100%."""
    if share is None:
        return Figure("-", None)
    digits = 2
    while 0 < share < 1 and round(100 * share, digits) in (0, 100):
        digits += 1
    return Figure(f"{100 * share:.{digits}f}%", share)


def _points(share: float) -> Figure:
    return Figure(f"{100 * share:+.2f}", 100 * share)


def _interval(result: Summary, show: Callable[[float], Figure] = percent) -> Figure:
    low, high = map(show, result["interval"])
    return Figure(f"{low} to {high}", *low.numbers, *high.numbers)


def _number(value: float | None) -> Figure:
    return Figure("-" if value is None else f"{value:,.1f}", value)


def _count(count: int) -> Figure:
    return Figure(f"{count:,}", count)


def heading(summary: Summary) -> str:
    deals, rules = summary["settings"]["deals"], Rules.stored_in(summary["settings"])
    shown = deals if len(deals) <= 40 else deals[:37] + "..."
    parts = [
        f"Deals {shown} ({summary['solver']['games']:,})",
        f"{rules.free_cells} cell{'s' * (rules.free_cells != 1)}",
        f"{rules.ranks} ranks" * (rules.ranks != Rules.ranks),
        f"take-back {'on' if rules.take_back else 'off'}",
        "no supermoves" * (not rules.supermoves),
    ]
    return f"{rules.env_id}: " * (rules.env_id != ENV_ID) + ", ".join(filter(None, parts))


def _wins(summary: Summary) -> Table:
    def row(name: str, result: Summary, solvable: float | None, *traits: bool) -> list[str]:
        rates = [percent(result["win_rate"]), _interval(result), percent(solvable)]
        return [name, _count(result["wins"]), *rates, *("yes" if t else "no" for t in traits)]

    agents, solver = summary["agents"], summary["solver"]
    rows = [
        row(name, agent, agent["on_solvable"]["win_rate"], agent["mask_repeats"], agent["searches"])
        for name, agent in agents.items()
    ]
    rows.append(row(SOLVER_ROW, solver, 1 if solver["wins"] else None, False, True))
    header = [
        "agent",
        "wins",
        "win rate",
        "95% interval",
        "of solvable",
        "masks repeats",
        "searches",
    ]
    if "observation" in Rules.stored_in(summary["settings"]).task.options:
        header.append("observation")  # the task is about that, so say who kept to it
        for cells, agent in zip(rows, [*agents.values(), {"observation": "-"}], strict=True):
            cells.append(agent["observation"])
    return Table("wins", heading(summary), header, rows)


def _effort(summary: Summary) -> Table:
    def row(name: str, result: Summary, *lengths: float | None) -> list[str]:
        return [name, *map(_number, (*lengths, result["mean_nodes"], result["seconds"]))]

    rows = [
        row(name, agent, agent["both_won"]["mean_length"], agent["both_won"]["solver_mean_length"])
        for name, agent in summary["agents"].items()
    ]
    rows.append(row(SOLVER_ROW, summary["solver"], *[summary["solver"]["mean_length"]] * 2))
    solvers = "solver's best found" if summary["settings"]["short"] else "solver's first"
    header = ["agent", "decisions", solvers, "positions a deal", "seconds"]
    return Table("effort", "Length on deals that both won, and effort", header, rows)


def _against_optimum(summary: Summary) -> Table:
    rows = [
        [
            name,
            *(_number(result[key]) for key in ("mean_moves", "mean_optimal_moves")),
            *(_count(result[key]) for key in ("games", "optimal_wins", "unproved")),
        ]
        for name, agent in summary["agents"].items()
        if (result := agent.get("against_optimum"))
    ]
    header = ["agent", "moves", "optimum", "wins compared", "optimal", "optimum not proved"]
    return Table("optimum", "Single-card moves a win, against the optimum", header, rows)


def _by_key(summary: Summary, title: str, key: str, show: Callable[[Any], Figure]) -> Table:
    results = {name: agent[key] for name, agent in summary["agents"].items() if key in agent}
    header = ["agent", *next(iter(results.values()), ())]
    rows = [[name, *map(show, result.values())] for name, result in results.items()]
    return Table(key.replace("_", "-"), title, header, rows)


def _budgets(summary: Summary) -> Table:
    n_deals = summary["solver"]["games"]
    title = "Win rate within so many expansions"
    table = _by_key(summary, title, "wins_within_nodes", lambda wins: percent(wins / n_deals))
    shown = [i for i, name in enumerate(table.header) if not i or name in _SHOWN_BUDGETS]
    header, *rows = ([row[i] for i in shown] for row in (table.header, *table.rows))
    return table._replace(header=header, rows=rows if len(shown) > 1 else [])


def _comparisons(summary: Summary) -> Iterator[Table]:
    def difference(pair: Summary) -> list[str]:
        names = f"{pair['first']} - {pair['second']}"
        return [names, _points(pair["difference"]), _interval(pair, _points)]

    counts = ["only first won", "only second won"]
    yield Table(
        "pairs",
        "Paired differences in win rate",
        ["agents", "points", "95% interval", *counts],
        [
            [*difference(pair), *(_count(pair[name.replace(" ", "_")]) for name in counts)]
            for pair in summary["pairs"]
        ],
    )
    methods = summary["methods"]
    # Release 0.1 stored a bootstrap's interval, which is too narrow for few seeds.
    is_old = any("interval_kind" not in method for method in methods.values())
    yield Table(
        "methods",
        "Means over seeds",
        [
            "method",
            "seeds",
            "win rate",
            "bootstrap interval (too narrow)" if is_old else "95% interval",
        ],
        [
            [name, _count(len(method["agents"])), percent(method["win_rate"]), _interval(method)]
            for name, method in methods.items()
        ],
    )
    pairs = [*map(difference, summary.get("method_pairs", ()))]
    header = ["methods", "points", "95% interval"]
    yield Table("method-pairs", "Differences between methods", header, pairs)


def tables(summary: Summary) -> list[Table]:
    def share(result: Summary) -> Figure:
        return Figure(f"{percent(result['win_rate'])} of {result['games']:,}", result["win_rate"])

    found = [
        _wins(summary),
        _effort(summary),
        _against_optimum(summary),
        _by_key(summary, "How the lost games ended", "losses", _count),
        _transposed(_by_key(summary, "The fatal move", "mistakes", _count)),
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
    return table._replace(header=["", *header[1:]], rows=rows)
