"""The charts of an evaluation."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from fcgym.evaluation.curves import CurvePoint
from fcgym.evaluation.games.report.tables import SOLVER_ROW, budget_of, ranked
from fcgym.evaluation.games.summary import GamesSummary
from fcgym.evaluation.results.charts import (
    OTHERS,
    Colours,
    colours_of,
    draw_learning,
    draw_lines,
    drawn,
    label,
)
from fcgym.evaluation.results.seeds import contenders
from fcgym.evaluation.results.tables import MANY_AGENTS, Chart

_ROW_HEIGHT = 0.19
_Curves = Mapping[str, Sequence[CurvePoint]]


def charts(summary: GamesSummary, curves: _Curves, kind: str) -> Iterator[Chart]:
    """Each chart that has something to show."""
    seeds = {seed: name for name, method in summary.methods.items() for seed in method.agents}
    names = [*dict(ranked(summary.contenders)), *(name for name in curves if name not in seeds)]
    own = colours_of(names)
    colours = own | {seed: own[method] for seed, method in seeds.items()}
    winnable = "The share of winnable positions, by a network's"
    for name, title, draw in (
        ("win-rates", "Win rates, with 95% intervals", _win_rates),
        ("value", f"{winnable} value", functools.partial(_winnable_by, "value")),
        ("distance", f"{winnable} distance", functools.partial(_winnable_by, "distance")),
        ("lengths", "Length against the solver's", _lengths),
        ("budgets", "Search budget against wins", _budgets),
    ):
        height = _ROW_HEIGHT * (len(summary.contenders) + 1) + 0.7 if name == "win-rates" else 0
        draw_on = functools.partial(draw, summary, colours)
        yield from drawn(name, title, draw_on, kind, height)
    yield from _learning(summary, curves, colours, kind)


def _win_rates(summary: GamesSummary, colours: Colours, axes: Axes) -> None:
    rows = [*ranked(summary.contenders), (SOLVER_ROW, summary.solver)]
    if len(summary.contenders) > MANY_AGENTS:
        axes.tick_params(axis="x", top=True, labeltop=True)
    for row, (name, result) in enumerate(rows):
        colour = colours.get(name, "black").replace(OTHERS, "0.4")
        axes.plot(100 * np.array(result.interval), [row, row], "|-", color=colour, ms=8)
        axes.plot(100 * (result.win_rate or 0), row, "o", color=colour, ms=4)
    budgets = {
        name: f", {nodes:,} expansions"
        for name, result in summary.contenders.items()
        if (nodes := budget_of(summary, result))
    }
    axes.set_yticks(range(len(rows)), [label(name) + budgets.get(name, "") for name, _ in rows])
    axes.set(xlabel="deals won (%)", ylim=(len(rows) - 0.5, -0.5))


def _winnable_by(estimate: str, summary: GamesSummary, colours: Colours, axes: Axes) -> None:
    points = {
        name: [(sum(each.value) / 2, 100 * each.winnable_share) for each in value.by_value]
        for name, agent in summary.agents.items()
        if (value := agent.value) and value.estimate == estimate and value.lost
    }
    draw_lines(axes, points, colours)
    axes.set(xlabel=f"the network's {estimate}", ylabel="positions that can be won (%)")


def _lengths(summary: GamesSummary, colours: Colours, axes: Axes) -> None:
    points = {}
    for name, agent in summary.agents.items():
        counts = agent.both_won.extra_decisions
        so_far = zip(counts, itertools.accumulate(counts.values()), strict=True)
        points[name] = [(int(extra), 100 * n / sum(counts.values())) for extra, n in so_far]
    draw_lines(axes, points, colours)
    solvers = "best found" if summary.settings.short else "first"
    axes.set(
        xlabel=f"decisions beyond the solver's {solvers} solution",
        ylabel="wins at most this long (%)",
    )


def _budgets(summary: GamesSummary, _colours: Colours, axes: Axes) -> None:
    """A line for each planner that played under several budgets."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for name, record in summary.records.items():
        if record.max_nodes:  # a comparison puts the folder before a name that is taken
            alike[record.source or record.version or name.rpartition("/")[2]].append(name)
    points = {}
    for names in alike.values():
        agents = [summary.agents[name] for name in names]
        line = sorted((a.record.max_nodes or 0, 100 * a.wins / a.games) for a in agents)
        if line[0][0] < line[-1][0]:
            points[", ".join(names)] = line
    draw_lines(axes, points, colours_of(list(points)))
    axes.set(xlabel="expansions allowed a deal", ylabel="deals won (%)", xscale="log")
    # The default labels of a log scale are formulas.
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")


def _learning(
    summary: GamesSummary, curves: _Curves, colours: Colours, kind: str
) -> Iterator[Chart]:
    """A chart of learning curves for each validation set, since their win rates do not compare."""
    validations = dict.fromkeys(curve[-1].validation for curve in curves.values() if curve)
    for number, validation in enumerate(validations, 1):
        points = {
            name: [(p.steps, p.win_rate) for p in curve if p.validation == validation]
            for name, curve in curves.items()
            if curve and curve[-1].validation == validation
        }
        seeds = {m: own for m, own in summary.grouping.seeds.items() if set(own) <= set(points)}
        groups = contenders(points, seeds)
        draw_on = functools.partial(
            draw_learning,
            curves={name: [points[seed] for seed in group] for name, group in groups.items()},
            colours=colours,
            title=validation,
        )
        title = f"Learning curves, validated on {validation}"
        yield from drawn("learning" if number == 1 else f"learning-{number}", title, draw_on, kind)
