"""The report's charts, as PNG, PDF or SVG."""

import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fcgym.evaluation.report.tables import SOLVER_ROW, Curves, Summary

_LONGEST_NAME = 32
# Users' names are shown as typed: a $ in one does not start a formula.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
}


class Chart(NamedTuple):
    name: str
    title: str
    image: bytes


def charts(summary: Summary, curves: Curves, kind: str = "png") -> Iterator[Chart]:
    """Each chart that has something to show."""
    colours = {name: f"C{i}" for i, name in enumerate(summary["agents"] | dict(curves))}
    drawers: dict[str, tuple[str, Callable[[Axes], None]]] = {
        "win-rates": ("Win rates, with 95% intervals", lambda a: _win_rates(a, summary, colours)),
        "lengths": ("Length against the solver's", lambda a: _lengths(a, summary, colours)),
        "budgets": ("Search budget against wins", lambda a: _budgets(a, summary, colours)),
        "learning": ("Learning curves", lambda a: _learning(a, summary, curves, colours)),
    }
    for name, (title, draw_on) in drawers.items():
        file = io.BytesIO()
        with mpl.rc_context(_STYLE):
            figure = Figure((5.6, 3.4), layout="constrained")
            axes = figure.add_subplot()
            axes.grid(alpha=0.25)
            draw_on(axes)
            if not axes.has_data():
                continue
            figure.savefig(file, format=kind, dpi=160)
        yield Chart(name, title, file.getvalue())


def _label(name: str) -> str:
    shown = "".join(filter(str.isprintable, name))
    return shown if len(shown) <= _LONGEST_NAME else "..." + shown[3 - _LONGEST_NAME :]


def _win_rates(axes: Axes, summary: Summary, colours: Mapping[str, str]) -> None:
    rows = [*summary["agents"].items(), (SOLVER_ROW, summary["solver"])]
    for row, (name, result) in enumerate(rows):
        colour = colours.get(name, "black")
        axes.plot([100 * end for end in result["interval"]], [row, row], "|-", color=colour, ms=12)
        axes.plot(100 * result["win_rate"], row, "o", color=colour, ms=4)
    axes.set_yticks(range(len(rows)), [_label(name) for name, _ in rows])
    axes.set(xlabel="deals won (%)", ylim=(len(rows) - 0.5, -0.5))


def _lines(
    axes: Axes, points: Mapping[str, list[tuple[float, float]]], colours: Mapping[str, str]
) -> None:
    names = [name for name in points if points[name]]
    lines = [
        axes.plot(*zip(*points[name], strict=True), ".-", color=colours[name])[0] for name in names
    ]
    if lines:
        axes.legend(lines, [_label(name) for name in names], fontsize="small")


def _lengths(axes: Axes, summary: Summary, colours: Mapping[str, str]) -> None:
    points: dict[str, list[tuple[float, float]]] = {}
    for name, agent in summary["agents"].items():
        counts, so_far = agent["both_won"]["extra_decisions"], 0
        for extra, count in counts.items():
            so_far += count
            points.setdefault(name, []).append((int(extra), 100 * so_far / sum(counts.values())))
    _lines(axes, points, colours)
    solvers = "best found" if summary["settings"]["short"] else "first"
    axes.set(
        xlabel=f"decisions beyond the solver's {solvers} solution", ylabel="wins within that (%)"
    )


def _budgets(axes: Axes, summary: Summary, colours: Mapping[str, str]) -> None:
    points: dict[str, list[tuple[float, float]]] = {
        name: [(int(nodes), 100 * wins / agent["games"]) for nodes, wins in within.items()]
        for name, agent in summary["agents"].items()
        if (within := agent.get("wins_within_nodes"))
    }
    _lines(axes, points, colours)
    axes.set(xlabel="expansions allowed a deal", ylabel="deals won (%)", xscale="log")
    # The default labels of a log scale are formulas.
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("")


def _learning(axes: Axes, summary: Summary, curves: Curves, colours: Mapping[str, str]) -> None:
    """A method's seeds become their mean, in a band from the worst to the best."""
    points = {
        name: [(point["steps"] / 1e6, 100 * point["win_rate"]) for point in curve]
        for name, curve in curves.items()
    }
    colours, bands = dict(colours), False
    for name, method in summary["methods"].items():
        if all(points.get(agent) for agent in method["agents"]):
            seeds = [np.array(points.pop(agent)).T for agent in method["agents"]]
            steps = min((own for own, _ in seeds), key=max)
            rates = np.array([np.interp(steps, *seed) for seed in seeds])
            points[name] = list(zip(steps, rates.mean(axis=0), strict=True))
            colours[name], bands = colours[method["agents"][0]], True
            band = rates.min(axis=0), rates.max(axis=0)
            axes.fill_between(steps, *band, color=colours[name], alpha=0.25, linewidth=0)
    _lines(axes, points, colours)
    remark = "; a band is the range of the seeds" * bands
    axes.set(xlabel=f"training steps (millions){remark}", ylabel="validation deals won (%)")
