"""An evaluation's summary as one table and one sentence, and as the tables of its details."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from fcgym.env.tasks import ENV_ID
from fcgym.env.text.game import OUTCOMES
from fcgym.evaluation.games.game import TOKENS
from fcgym.evaluation.results.tables import (
    MANY_AGENTS,
    SOLVER_ROW,
    Cell,
    Summary,
    Table,
    count,
    interval,
    lead_sentence,
    number,
    percent,
    points,
    table_of,
)
from fcgym.game.deals import Deals
from fcgym.kernels.cards import N_RANKS

_MOST_BUDGETS = 10


def heading(summary: Summary) -> str:
    settings = summary["settings"]
    deals = settings["deals"]
    shown = deals if len(deals) <= 40 else deals[:37] + "..."
    if deals == str(Deals.parse("hard")):
        shown = "of the split hard"
    parts = [f"Deals {shown} ({summary['solver']['games']:,})"]
    parts.append("1 cell" if settings["free_cells"] == 1 else f"{settings['free_cells']} cells")
    if settings["ranks"] != N_RANKS:
        parts.append(f"{settings['ranks']} ranks")
    parts.append("take-back on" if settings["take_back"] else "take-back off")
    if not settings["supermoves"]:
        parts.append("no supermoves")
    task = "" if settings["env_id"] == ENV_ID else f"{settings['env_id']}: "
    return task + ", ".join(parts)


def headline(summary: Summary) -> str:
    lead = summary.get("lead")
    if lead is None:
        name, best = next(iter(_ranked(_contenders(summary)).items()))
        return f"{name} wins {percent(best['win_rate'])} (95% interval {interval(best)})."
    if lead["difference"] > 0:
        return lead_sentence(lead)
    tie = f"{lead['first']} and {lead['second']} win equally often."
    names = {lead["first"], lead["second"]}
    for pair in summary["pairs"]:
        cards = pair["cards_home"]
        if {pair["first"], pair["second"]} == names and cards["difference"] and cards["interval"]:
            ahead = pair["first"] if cards["difference"] > 0 else pair["second"]
            low, high = cards["interval"]
            verdict = "within the noise" if low <= 0 <= high else "more than noise"
            return f"{tie} {ahead} sends {abs(cards['difference']):.1f} more cards home, {verdict}."
    return tie


def _contenders(summary: Summary) -> dict[str, Summary]:
    """The methods, and the agents that are no seed of one."""
    grouped = {name for method in summary["methods"].values() for name in method["agents"]}
    alone = {name: agent for name, agent in summary["agents"].items() if name not in grouped}
    return {**summary["methods"], **alone}


def _ranked(results: Summary) -> dict[str, Summary]:
    return dict(sorted(results.items(), key=lambda item: -item[1]["win_rate"]))


def overview(summary: Summary) -> Table:
    """Best first. A method stands for its seeds."""
    return _win_rates("results" if summary["methods"] else "wins", summary, _contenders(summary))


def _win_rates(name: str, summary: Summary, results: Summary) -> Table:
    solver = summary["solver"]
    needs_grades = any("legal_replies" in a or not a["wins"] for a in summary["agents"].values())
    rows = []
    for agent, result in _ranked(results).items():
        seeds = [summary["agents"][each] for each in result.get("agents", [agent])]
        row: dict[str, str] = {
            "agent": agent,
            "win rate": percent(result["win_rate"]),
            "95% interval": interval(result),
            "seeds": count(len(seeds) if "agents" in result else None),
        }
        if 0 < solver["wins"] < solver["games"]:
            row["of solvable"] = percent(_mean(seeds, "on_solvable", "win_rate"))
        row["blunders"] = percent(_blunder_rate(seeds))
        if needs_grades:
            row["cards home"] = number(_mean(seeds, "cards_home", "mean"))
            row["legal replies"] = percent(_mean(seeds, "legal_replies", "mean"))
        row["masks repeats"] = _yes_or_no([seed["mask_repeats"] for seed in seeds])
        row["searches"] = _yes_or_no([seed["searches"] for seed in seeds])
        row["remarks"] = "; ".join(dict.fromkeys(r for s in seeds for r in s.get("remarks", ())))
        rows.append(row)
    rates = {"win rate": percent(solver["win_rate"]), "95% interval": interval(solver)}
    rows.append({"agent": SOLVER_ROW, **rates, "searches": "yes", "remarks": ""})
    return table_of(name, heading(summary), rows)


def _mean(agents: Sequence[Summary], section: str, key: str) -> float | None:
    values = [agent[section][key] for agent in agents if section in agent]
    return sum(values) / len(values) if values else None


def _blunder_rate(agents: Sequence[Summary]) -> float | None:
    decisions = _mean(agents, "blunders", "decisions")
    return (_mean(agents, "blunders", "fatal_moves") or 0) / decisions if decisions else None


def _yes_or_no(answers: list[bool]) -> str:
    if all(answers):
        return "yes"
    return "some" if any(answers) else "no"


def details(summary: Summary) -> list[Table]:
    def share(result: Summary) -> Cell:
        return Cell(f"{percent(result['win_rate'])} of {result['games']:,}", result["win_rate"])

    by_cells = _by_key(summary, "Win rate by the fewest cells needed", "by_fewest_cells", share)
    each_agent = _win_rates("wins", summary, summary["agents"])._replace(title="Each agent")
    found = [
        *([each_agent] if summary["methods"] else []),
        *_comparisons(summary),
        _blunders(summary),
        _values(summary),
        _graded(summary),
        _replies(summary),
        _effort(summary),
        _against_optimum(summary),
        _by_key(summary, "How the lost games ended", "losses", count),
        _transposed(_by_key(summary, "The fatal move", "mistakes", count)),
        _budgets(summary),
        _transposed(by_cells),
        _by_key(summary, "Win rate with so many cells", "with_cells", share),
        _origins(summary),
    ]
    return [table for table in found if table.rows]


def _having(summary: Summary, key: str) -> Iterator[tuple[str, Any]]:
    return ((name, agent[key]) for name, agent in summary["agents"].items() if agent.get(key))


def _blunders(summary: Summary) -> Table:
    rows = [
        {
            "agent": name,
            "blunders": percent(blunders["rate"]),
            "95% interval": interval(blunders),
            "fatal moves": count(blunders["fatal_moves"]),
            "decisions": count(blunders["decisions"]),
            "games unknown": count(blunders["unknown_games"]),
        }
        for name, blunders in _having(summary, "blunders")
    ]
    return table_of("blunders", "Fatal moves, of the decisions in winnable positions", rows)


def _values(summary: Summary) -> Table:
    rows = []
    for name, value in _having(summary, "value"):
        notices, auc = value["notices"] or {}, value["auc"]
        row: dict[str, str] = {
            "agent": name,
            "AUC": Cell("-" if auc is None else f"{auc:.3f}", auc),
        }
        row |= {verdict: count(value[verdict]) for verdict in ("winnable", "lost", "unknown")}
        row["median decisions to notice"] = count(notices.get("median_decisions"))
        row["never noticed"] = count(notices.get("never"))
        rows.append(row)
    return table_of("value", "How well a network's value tells winnable positions from lost", rows)


def _graded(summary: Summary) -> Table:
    rows = []
    for name, agent in summary["agents"].items():
        cards = agent.get("cards_home", {})
        fatal = agent.get("decisions_until_fatal", {})
        legal = agent.get("legal_replies", {})
        row = {
            "agent": name,
            "cards home": number(cards.get("mean")),
            "cards home, 95% interval": interval(cards, number),
            "median decisions until fatal": number(fatal.get("median")),
            "median, 95% interval": interval({"interval": fatal.get("median_interval")}, number),
            "legal replies": percent(legal.get("mean")),
            "legal replies, 95% interval": interval(legal),
        }
        rows.append(row)
    return table_of("graded", "Graded scores", rows)


def _replies(summary: Summary) -> Table:
    rows = []
    for name, legal in _having(summary, "legal_replies"):
        agent = summary["agents"][name]
        outcomes = [count(n) for n in agent.get("outcomes", dict.fromkeys(OUTCOMES)).values()]
        tokens = [count(agent[kind]) for kind in TOKENS]
        model = ", ".join(agent.get("models", ())) or "-"
        rows.append([name, count(legal["replies"]), *outcomes, *tokens, model])
    header = ["agent", "replies", *OUTCOMES, "prompt tokens", "completion tokens", "answered by"]
    return Table("tokens", "Replies and tokens", header, rows)


def _origins(summary: Summary) -> Table:
    rows = []
    for name, agent in summary["agents"].items():
        record = agent["record"]
        if record.get("checksum"):
            training = record["training"] or {}
            row = {
                "agent": name,
                "observation": record["observation"],
                "plays by": record["plays_by"] or "-",
                "checksum": record["checksum"][:12],
                "steps spent": count(training.get("steps")),
                "seed": count(record["seed"]),
                "teacher": (training.get("teacher") or "-")[:12],
                "solver": {True: "yes", False: "no", None: "-"}[training.get("solver")],
                "fcgym": agent["about"]["fcgym"],
            }
            rows.append(row)
    return table_of("origins", "The learned agents", rows)


def _comparisons(summary: Summary) -> Iterator[Table]:
    def difference(pair: Summary, names: str) -> dict[str, str]:
        return {
            names: f"{pair['first']} - {pair['second']}",
            "points": points(pair["difference"]),
            "95% interval": interval(pair, points),
        }

    def graded(pair: Summary, key: str, show: Callable[[float], Cell]) -> dict[str, str]:
        name, scores = key.replace("_", " "), pair.get(key)
        if not scores:
            return {}
        return {name: show(scores["difference"]), f"{name}, 95% interval": interval(scores, show)}

    methods = summary["methods"]
    rows = [
        {
            "method": name,
            "seeds": count(len(method["agents"])),
            "win rate": percent(method["win_rate"]),
            "95% interval": interval(method),
        }
        for name, method in _ranked(methods).items()
    ]
    yield table_of("methods", "Means over seeds", rows)

    pairs, remark = _shown_pairs(summary["method_pairs"], methods)
    rows = [difference(pair, "methods") for pair in pairs]
    yield table_of("method-pairs", f"Differences between methods{remark}", rows)

    pairs, remark = _shown_pairs(summary["pairs"], summary["agents"])
    rows = [
        difference(pair, "agents")
        | {f"only {side} won": count(pair[f"only_{side}_won"]) for side in ("first", "second")}
        | graded(pair, "cards_home", lambda cards: Cell(f"{cards:+.1f}", cards))
        | graded(pair, "legal_replies", points)
        for pair in pairs
    ]
    yield table_of("pairs", f"Paired differences in win rate{remark}", rows)


def _effort(summary: Summary) -> Table:
    def row(name: str, result: Summary, *lengths: float | None) -> list[str]:
        return [name, *map(number, (*lengths, result["mean_nodes"], result["seconds"]))]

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
            *(number(result[key]) for key in ("mean_moves", "mean_optimal_moves")),
            *(count(result[key]) for key in ("games", "optimal_wins", "unproved")),
        ]
        for name, agent in summary["agents"].items()
        if (result := agent.get("against_optimum"))
    ]
    header = ["agent", "moves", "optimum", "wins compared", "optimal", "optimum not proved"]
    return Table("optimum", "Single-card moves a win, against the optimum", header, rows)


def _by_key(summary: Summary, title: str, key: str, show: Callable[[Any], Cell]) -> Table:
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


def _shown_pairs(pairs: Sequence[Summary], results: Summary) -> tuple[Sequence[Summary], str]:
    """Of many, only each against the best. summary.json has them all."""
    if len(results) <= MANY_AGENTS:
        return pairs, ""
    best = max(results, key=lambda name: results[name]["win_rate"])
    return [pair for pair in pairs if best in (pair["first"], pair["second"])], ", against the best"


def _transposed(table: Table) -> Table:
    if len(table.rows) > MANY_AGENTS:
        return table
    header, *rows = map(list, zip(table.header, *table.rows, strict=True))
    return table._replace(header=["", *header[1:]], rows=rows)
