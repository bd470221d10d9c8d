"""An evaluation's summary as one table and one sentence, and as the tables of its details."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from fcgym.env.tasks import ENV_ID
from fcgym.evaluation.agent import AgentRecord, Training
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.games.summary import (
    AgentStatistics,
    GamesSummary,
    GradedDifference,
    Method,
    MethodPair,
    Pair,
    Rate,
)
from fcgym.evaluation.results.scores import Difference
from fcgym.evaluation.results.tables import (
    MANY_AGENTS,
    Cell,
    Table,
    count,
    difference_cells,
    interval,
    lead_sentence,
    number,
    percent,
    points,
    table_of,
)
from fcgym.game.deals import Deals
from fcgym.kernels.cards import N_RANKS

SOLVER_ROW = "exact solver"
_Row = dict[str, str]
_Pair = TypeVar("_Pair", bound=Difference)
_Contenders = Mapping[str, AgentStatistics | Method]


def heading(summary: GamesSummary) -> str:
    settings = summary.settings
    shown = settings.deals if len(settings.deals) <= 40 else settings.deals[:37] + "..."
    for split in ("hard", "hard-validation"):
        if settings.deals == str(Deals.parse(split)):
            shown = f"of the split {split}"
    parts = [f"Deals {shown} ({summary.solver.games:,})"]
    parts.append("1 cell" if settings.free_cells == 1 else f"{settings.free_cells} cells")
    if settings.ranks != N_RANKS:
        parts.append(f"{settings.ranks} ranks")
    parts.append("take-back on" if settings.take_back else "take-back off")
    if not settings.supermoves:
        parts.append("no supermoves")
    task = "" if settings.env_id == ENV_ID else f"{settings.env_id}: "
    return task + ", ".join(parts)


def headline(summary: GamesSummary) -> str:
    """The main result in words, with the search budgets of the best two agents."""
    sentences = [_answer(summary)]
    if summary.critical_lead:
        sentences.append(_critical_sentence(summary.critical_lead))
    for name, result in ranked(summary.contenders)[:2]:
        if budget := budget_of(summary, result):
            sentences.append(f"{name} may expand {budget:,} positions a deal.")
    return " ".join(sentences)


def _critical_sentence(lead: Difference) -> str:
    if not lead.difference:
        return f"{lead.first} and {lead.second} make fatal choices equally often."
    low, high = (-100 * end for end in reversed(lead.interval))
    verdict = "more than noise" if low > 0 else "within the noise"
    return (
        f"In the critical positions, {lead.first} makes {-100 * lead.difference:.2f} points fewer "
        f"fatal choices than {lead.second} (95% interval {low:+.2f} to {high:+.2f}), "
        f"which is {verdict}."
    )


def _seeds_of(summary: GamesSummary, result: AgentStatistics | Method) -> list[AgentStatistics]:
    return [summary.agents[n] for n in result.agents] if isinstance(result, Method) else [result]


def budget_of(summary: GamesSummary, result: AgentStatistics | Method) -> int | None:
    budgets = (seed.record.max_nodes for seed in _seeds_of(summary, result))
    return next(filter(None, budgets), None)


def _answer(summary: GamesSummary) -> str:
    lead = summary.lead
    if lead is None:
        name, best = ranked(summary.contenders)[0]
        return f"{name} wins {percent(best.win_rate)} (95% interval {interval(best.interval)})."
    if lead.difference > 0:
        return lead_sentence(lead)
    tie = f"{lead.first} and {lead.second} win equally often."
    for pair in summary.pairs:
        cards = pair.cards_home
        is_theirs = {pair.first, pair.second} == {lead.first, lead.second}
        if is_theirs and cards and cards.difference and cards.interval:
            ahead = pair.first if cards.difference > 0 else pair.second
            low, high = cards.interval
            verdict = "within the noise" if low <= 0 <= high else "more than noise"
            return f"{tie} {ahead} sends {abs(cards.difference):.1f} more cards home, {verdict}."
    return tie


def ranked(results: _Contenders) -> list[tuple[str, AgentStatistics | Method]]:
    return sorted(results.items(), key=lambda item: -(item[1].win_rate or 0))


def overview(summary: GamesSummary) -> Table:
    """The main table of win rates, best first. A method's row replaces the rows of its seeds."""
    return _win_rates("results" if summary.methods else "wins", summary, summary.contenders)


def _rate_cells(result: Rate | Method) -> _Row:
    return {"win rate": percent(result.win_rate), "95% interval": interval(result.interval)}


def _win_rates(table: str, summary: GamesSummary, results: _Contenders) -> Table:
    solver = summary.solver
    needs_grades = any(agent.legal_replies or not agent.wins for agent in summary.agents.values())
    rows = []
    for name, result in ranked(results):
        seeds = _seeds_of(summary, result)
        row = {"agent": name, **_rate_cells(result)}
        row["expansions allowed"] = count(budget_of(summary, result))
        row["seeds"] = count(len(seeds) if len(seeds) > 1 else None)
        if 0 < solver.wins < solver.games:
            row["of solvable"] = percent(_mean(seed.on_solvable.win_rate for seed in seeds))
        fatal = result.fatal_choices
        row["fatal choices"] = percent(fatal.rate if fatal else None)
        row["by chance"] = percent(fatal.chance if fatal else None)
        if needs_grades:
            row["cards home"] = number(_mean(s.cards_home.mean for s in seeds if s.cards_home))
            legal = (seed.legal_replies.mean for seed in seeds if seed.legal_replies)
            row["legal replies"] = percent(_mean(legal))
        row["masks repeats"] = _yes_or_no([seed.record.mask_repeats for seed in seeds])
        row["own rules"] = "; ".join(
            dict.fromkeys(_own_rules(s.record, summary.settings) for s in seeds)
        )
        row["searches"] = _yes_or_no([seed.searches for seed in seeds])
        row["remarks"] = "; ".join(dict.fromkeys(r for seed in seeds for r in seed.remarks))
        rows.append(row)
    rows.append({"agent": SOLVER_ROW, **_rate_cells(solver), "searches": "yes", "remarks": ""})
    return table_of(table, heading(summary), rows)


def _own_rules(record: AgentRecord, settings: Settings) -> str:
    """The rules that the evaluation allows, but that the agent played without."""
    is_forgone = {
        "no take-back": settings.take_back and not record.take_back,
        "no supermoves": settings.supermoves and not record.supermoves,
        "no autoplay": not record.autoplay,
    }
    return ", ".join(rule for rule, differs in is_forgone.items() if differs) or "-"


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _yes_or_no(answers: list[bool]) -> str:
    if all(answers):
        return "yes"
    return "some" if any(answers) else "no"


def details(summary: GamesSummary) -> list[Table]:
    def by_agent(name: str, title: str, cells: Callable[[AgentStatistics], _Row | None]) -> Table:
        own = ((agent, cells(statistics)) for agent, statistics in summary.agents.items())
        return table_of(name, title, [{"agent": agent, **row} for agent, row in own if row])

    each_agent = _win_rates("wins", summary, summary.agents)._replace(title="Each agent")
    value = "How well a network's value tells winnable positions from lost"
    kinds = "The lost games by their fatal move, or by why they have none"
    by_cells = "Win rate by the fewest cells needed"
    found = [
        *([each_agent] if summary.methods else []),
        *_comparisons(summary),
        *_critical_tables(summary),
        by_agent("value", value, _value),
        by_agent("graded", "Graded scores", _graded),
        by_agent("tokens", "Replies and tokens", _replies),
        _effort(summary),
        by_agent("optimum", "Single-card moves in a win, against the optimum", _against_optimum),
        by_agent("losses", "How the lost games ended", lambda a: _each(count, a.losses)),
        _transposed(by_agent("mistakes", kinds, lambda a: _each(count, a.mistakes))),
        _transposed(by_agent("by-fewest-cells", by_cells, lambda a: _each(_of, a.by_fewest_cells))),
        by_agent("with-cells", "Win rate by the cells given", lambda a: _each(_of, a.with_cells)),
        by_agent("origins", "The learned agents", lambda a: _origin(summary, a)),
    ]
    return [table for table in found if table.rows]


def _each(show: Callable[[Any], Cell], values: Mapping[str, Any] | None) -> _Row:
    return {name: show(value) for name, value in (values or {}).items()}


def _of(rate: Rate) -> Cell:
    return Cell(f"{percent(rate.win_rate)} of {rate.games:,}", rate.win_rate)


def _fatal_choices(result: AgentStatistics | Method) -> _Row | None:
    if (fatal := result.fatal_choices) is None:
        return None
    return {
        "fatal choices": percent(fatal.rate),
        "95% interval": interval(fatal.interval),
        "by chance": percent(fatal.chance),
        "positions": count(fatal.positions),
    }


def _value(agent: AgentStatistics) -> _Row | None:
    if (value := agent.value) is None:
        return None
    row: _Row = {"AUC": Cell("-" if value.auc is None else f"{value.auc:.3f}", value.auc)}
    row |= _each(count, {"winnable": value.winnable, "lost": value.lost, "unknown": value.unknown})
    if value.notices:
        row["median decisions to notice"] = count(value.notices.median_decisions)
        row["never noticed"] = count(value.notices.never)
    return row


def _graded(agent: AgentStatistics) -> _Row:
    row: _Row = {}
    if cards := agent.cards_home:
        row["cards home"] = number(cards.mean)
        row["cards home, 95% interval"] = interval(cards.interval, number)
    if (fatal := agent.decisions_until_fatal) and fatal.games:
        row["games with a fatal move"] = count(fatal.games)
        row["median decisions until fatal"] = number(fatal.median)
        row["median, 95% interval"] = interval(fatal.median_interval, number)
    if legal := agent.legal_replies:
        row["legal replies"] = percent(legal.mean)
        row["legal replies, 95% interval"] = interval(legal.interval)
    return row


def _replies(agent: AgentStatistics) -> _Row | None:
    if agent.legal_replies is None:
        return None
    return {
        "replies": count(agent.legal_replies.replies),
        **_each(count, agent.outcomes),
        "prompt tokens": count(agent.prompt_tokens or None),
        "completion tokens": count(agent.completion_tokens or None),
        "answered by": ", ".join(agent.models or ()) or "-",
    }


def _against_optimum(agent: AgentStatistics) -> _Row | None:
    if (result := agent.against_optimum) is None:
        return None
    return {
        "moves": number(result.mean_moves),
        "optimum": number(result.mean_optimal_moves),
        "wins compared": count(result.games),
        "optimal": count(result.optimal_wins),
        "optimum not proved": count(result.unproved),
    }


def _origin(summary: GamesSummary, agent: AgentStatistics) -> _Row | None:
    record, training = agent.record, agent.record.training or Training()
    if record.checksum is None:
        return None
    return {
        "observation": record.observation,
        "plays by": record.plays_by or "-",
        "checksum": record.checksum[:12],
        "steps spent": count(training.steps),
        "second network": _adviser(record, summary),
        "seed": count(record.seed),
        "teacher": (training.teacher or "-")[:12],
        "solver": {True: "yes", False: "no", None: "-"}[training.solver],
        "fcgym": record.release,
    }


def _adviser(record: AgentRecord, summary: GamesSummary) -> str:
    """A label for the agent's second network, whose steps do not count as the agent's."""
    if record.adviser is None:
        return "-"
    names = (name for name, other in summary.records.items() if other.checksum == record.adviser)
    name = next(names, "policy" if record.is_shipped else record.adviser[:12])
    return f"{name}'s"


def _comparisons(summary: GamesSummary) -> Iterator[Table]:
    def graded(name: str, gap: GradedDifference | None, show: Callable[[float], Cell]) -> _Row:
        if gap is None:
            return {}
        return {name: show(gap.difference), f"{name}, 95% interval": interval(gap.interval, show)}

    rows = [
        {"method": name, "seeds": count(len(summary.methods[name].agents)), **_rate_cells(method)}
        for name, method in ranked(summary.methods)
    ]
    yield table_of("methods", "Means over seeds", rows)

    method_pairs, remark = _shown_pairs(summary.method_pairs, summary.methods)
    rows = [{"methods": f"{p.first} - {p.second}", **difference_cells(p)} for p in method_pairs]
    yield table_of("method-pairs", f"Differences between methods{remark}", rows)

    pairs, remark = _shown_pairs(summary.pairs, summary.agents)
    rows = [
        {
            "agents": f"{pair.first} - {pair.second}",
            **difference_cells(pair),
            "only first won": count(pair.only_first_won),
            "only second won": count(pair.only_second_won),
            **graded("cards home", pair.cards_home, lambda cards: Cell(f"{cards:+.1f}", cards)),
            **graded("legal replies", pair.legal_replies, points),
        }
        for pair in pairs
    ]
    yield table_of("pairs", f"Paired differences in win rate{remark}", rows)


def _critical_tables(summary: GamesSummary) -> Iterator[Table]:
    everyone: list[tuple[str, AgentStatistics | Method]]
    everyone = [*summary.methods.items(), *summary.agents.items()]
    rows = [{"agent": name, **row} for name, own in everyone if (row := _fatal_choices(own))]
    yield table_of("critical", "Fatal choices in the critical positions", rows)

    method_pairs, _ = _shown_pairs(summary.method_pairs, summary.methods)
    agent_pairs, remark = _shown_pairs(summary.pairs, summary.agents)
    pairs: list[MethodPair | Pair] = [*method_pairs, *agent_pairs]
    rows = [
        {
            "agents": f"{pair.first} - {pair.second}",
            "points": points(gap.difference),
            "95% interval": interval(gap.interval, points),
        }
        for pair in pairs
        if (gap := pair.fatal_choices)
    ]
    yield table_of("critical-pairs", f"Paired differences in fatal choices{remark}", rows)


def _shown_pairs(pairs: list[_Pair], results: _Contenders) -> tuple[list[_Pair], str]:
    """The pairs to show, and a suffix for the title. With many agents, only those with the best."""
    if len(results) <= MANY_AGENTS:
        return pairs, ""
    best, _ = ranked(results)[0]
    return [pair for pair in pairs if best in (pair.first, pair.second)], ", against the best"


def _effort(summary: GamesSummary) -> Table:
    solver = summary.solver
    numbers = [
        (name, a.both_won.mean_length, a.both_won.solver_mean_length, a.mean_nodes, a.seconds)
        for name, a in summary.agents.items()
    ]
    numbers.append(
        (SOLVER_ROW, solver.mean_length, solver.mean_length, solver.mean_nodes, solver.seconds)
    )
    solvers = "solver's best found" if summary.settings.short else "solver's first"
    header = ["agent", "decisions", solvers, "positions a deal", "seconds"]
    rows = [[name, *map(number, values)] for name, *values in numbers]
    return Table("effort", "Length of wins beside the solver's, and cost", header, rows)


def _transposed(table: Table) -> Table:
    if not 0 < len(table.rows) <= MANY_AGENTS:
        return table
    header, *rows = map(list, zip(table.header, *table.rows, strict=True))
    return table._replace(header=["", *header[1:]], rows=rows)
