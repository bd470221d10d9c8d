"""A summary as tables, which the terminal, the page and the exports all show."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from fcgym.env.tasks import ENV_ID
from fcgym.evaluation.grades import TOKENS
from fcgym.evaluation.terms import Terms
from fcgym.game.constants import N_RANKS
from fcgym.game.deals import Deals

SOLVER_ROW = "exact solver"
MANY_AGENTS = 8
"""With more, tables and charts no longer set each agent against each other."""
_MOST_BUDGETS = 10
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
    if result["interval"] is None:
        return Figure("-", None, None)
    low, high = map(show, result["interval"])
    return Figure(f"{low} to {high}", *low.numbers, *high.numbers)


def _number(value: float | None) -> Figure:
    return Figure("-" if value is None else f"{value:,.1f}", value)


def _count(count: int | None) -> Figure:
    return Figure("-" if count is None else f"{count:,}", count)


def heading(summary: Summary) -> str:
    deals = summary["settings"]["deals"]
    terms = Terms.stored_in(summary["settings"])
    rules = terms.rules
    shown = deals if len(deals) <= 40 else deals[:37] + "..."
    if deals == str(Deals.parse("hard")):
        shown = "of the split hard"
    parts = [f"Deals {shown} ({summary['solver']['games']:,})"]
    parts.append("1 cell" if rules.free_cells == 1 else f"{rules.free_cells} cells")
    if rules.ranks != N_RANKS:
        parts.append(f"{rules.ranks} ranks")
    parts.append("take-back on" if rules.take_back else "take-back off")
    if not rules.supermoves:
        parts.append("no supermoves")
    task = "" if terms.env_id == ENV_ID else f"{terms.env_id}: "
    return task + ", ".join(parts)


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
    if "observation" in Terms.stored_in(summary["settings"]).task.options:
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
    """The budgets at which some agent gains, the powers of ten, and the run's own budget."""
    n_deals = summary["solver"]["games"]
    title = "Win rate within so many expansions"
    table = _by_key(summary, title, "wins_within_nodes", lambda wins: percent(wins / n_deals))
    wins = [
        [*a["wins_within_nodes"].values()]
        for a in summary["agents"].values()
        if "wins_within_nodes" in a
    ]
    if not wins:
        return table
    by_budget = list(zip(*wins, strict=True))
    changes = [
        i for i, won in enumerate(by_budget) if any(won) and (i == 0 or won != by_budget[i - 1])
    ]
    powers = [
        i for i, name in enumerate(table.header[1:]) if name.rstrip("0") == "1" and int(name) >= 100
    ]
    shown = [0, *(i + 1 for i in sorted({*changes[:_MOST_BUDGETS], *powers, len(by_budget) - 1}))]
    header, *rows = ([row[i] for i in shown] for row in (table.header, *table.rows))
    return table._replace(header=header, rows=rows)


def _graded(summary: Summary) -> Table:
    kinds = {"cards_home": _number, "decisions_until_fatal": _number, "legal_replies": percent}
    agents = summary["agents"]
    present = [kind for kind in kinds if any(kind in agent for agent in agents.values())]
    header = ["agent"]
    rows = [[name] for name in agents]
    for kind in present:
        name = kind.replace("_", " ")
        header += [name, f"{name}, 95% interval"]
        for row, agent in zip(rows, agents.values(), strict=True):
            score = agent.get(kind, {"mean": None, "interval": None})
            row += [kinds[kind](score["mean"]), _interval(score, kinds[kind])]
    return Table("graded", "Graded scores", header, rows if present else [])


def _tokens(summary: Summary) -> Table:
    rows = [
        [name, _count(agent["legal_replies"]["replies"]), *(_count(agent[kind]) for kind in TOKENS)]
        for name, agent in summary["agents"].items()
        if "legal_replies" in agent
    ]
    header = ["agent", "replies", "prompt tokens", "completion tokens"]
    return Table("tokens", "Replies and tokens", header, rows)


def _origins(summary: Summary) -> Table:
    rows = []
    for name, agent in summary["agents"].items():
        about = agent.get("about", {})
        if "training_steps" in about:
            names = (agent["observation"], about.get("plays_by"), about.get("checksum", "-")[:12])
            numbers = (_count(about["training_steps"]), _count(about.get("seed")))
            rows.append([name, *map(str, names), *numbers, about["fcgym"]])
    header = ["agent", "observation", "plays by", "checksum", "training steps", "seed", "fcgym"]
    return Table("origins", "The learned agents", header, rows)


def _shown_pairs(pairs: Sequence[Summary], results: Summary) -> tuple[Sequence[Summary], str]:
    """Of many, only each against the best. summary.json has them all."""
    if len(results) <= MANY_AGENTS:
        return pairs, ""
    best = max(results, key=lambda name: results[name]["win_rate"])
    return [pair for pair in pairs if best in (pair["first"], pair["second"])], ", against the best"


def _comparisons(summary: Summary) -> Iterator[Table]:
    def difference(pair: Summary) -> list[str]:
        names = f"{pair['first']} - {pair['second']}"
        return [names, _points(pair["difference"]), _interval(pair, _points)]

    counts = ["only first won", "only second won"]
    pairs, remark = _shown_pairs(summary["pairs"], summary["agents"])
    yield Table(
        "pairs",
        f"Paired differences in win rate{remark}",
        ["agents", "points", "95% interval", *counts],
        [
            [*difference(pair), *(_count(pair[name.replace(" ", "_")]) for name in counts)]
            for pair in pairs
        ],
    )
    methods = summary["methods"]
    is_old = any(method["interval_kind"] == "bootstrap" for method in methods.values())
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
    pairs, remark = _shown_pairs(summary["method_pairs"], methods)
    header = ["methods", "points", "95% interval"]
    yield Table(
        "method-pairs", f"Differences between methods{remark}", header, [*map(difference, pairs)]
    )


def tables(summary: Summary) -> list[Table]:
    def share(result: Summary) -> Figure:
        return Figure(f"{percent(result['win_rate'])} of {result['games']:,}", result["win_rate"])

    found = [
        _wins(summary),
        _graded(summary),
        _tokens(summary),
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
        _origins(summary),
    ]
    return [table for table in found if table.rows]


def _transposed(table: Table) -> Table:
    if len(table.rows) > MANY_AGENTS:
        return table
    header, *rows = map(list, zip(table.header, *table.rows, strict=True))
    return table._replace(header=["", *header[1:]], rows=rows)
