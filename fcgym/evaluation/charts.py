"""The report's charts, as PNG."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fcgym.evaluation.tables import SOLVER_ROW

Curves = Mapping[str, Sequence[Mapping[str, Any]]]
_Summary = Mapping[str, Any]
_LONGEST_NAME = 32
# Users' names are shown as typed: a $ in one does not start a formula.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def charts(summary: _Summary, curves: Curves) -> Iterator[tuple[str, bytes]]:
    """Each chart that has something to show, with its title."""
    colours = {name: f"C{i}" for i, name in enumerate(summary["agents"] | dict(curves))}
    drawers: dict[str, Callable[[Axes], None]] = {
        "Win rates, with 95% intervals": lambda axes: _win_rates(axes, summary, colours),
        "Length against the solver's": lambda axes: _lengths(axes, summary, colours),
        "Search budget against wins": lambda axes: _budgets(axes, summary, colours),
        "Learning curves": lambda axes: _learning(axes, curves, colours),
    }
    for title, draw_on in drawers.items():
        file = io.BytesIO()
        with mpl.rc_context(_STYLE):
            figure = Figure((5.6, 3.4), layout="constrained")
            axes = figure.add_subplot()
            axes.grid(alpha=0.25)
            draw_on(axes)
            if not axes.has_data():
                continue
            figure.savefig(file, format="png", dpi=160, metadata={"Software": None})
        yield title, file.getvalue()


def _label(name: str) -> str:
    shown = "".join(filter(str.isprintable, name))
    return shown if len(shown) <= _LONGEST_NAME else "..." + shown[3 - _LONGEST_NAME :]


def _win_rates(axes: Axes, summary: _Summary, colours: Mapping[str, str]) -> None:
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


def _lengths(axes: Axes, summary: _Summary, colours: Mapping[str, str]) -> None:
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


def _budgets(axes: Axes, summary: _Summary, colours: Mapping[str, str]) -> None:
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


def _learning(axes: Axes, curves: Curves, colours: Mapping[str, str]) -> None:
    points = {
        name: [(point["steps"] / 1e6, 100 * point["win_rate"]) for point in curve]
        for name, curve in curves.items()
    }
    _lines(axes, points, colours)
    axes.set(xlabel="training steps (millions)", ylabel="validation deals won (%)")
