"""The report's charts, as PNG, PDF or SVG."""

import functools
import io
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fcgym.env.tasks import task_named
from fcgym.evaluation.results.tables import MANY_AGENTS, SOLVER_ROW, Curves, Summary

_LONGEST_NAME = 32
_N_COLOURS = 10
_OTHERS = "0.75"
"""The grey of the agents beyond the best ten."""
_SIZE = 5.6, 3.4
_ROW_HEIGHT = 0.19
_BAND = "a band is the range of the seeds"
_NOT_RECORDED = "deals that were not recorded"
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
    colours = _colours(summary, curves)
    n_rows = len(summary["agents"]) + 1
    drawers: list[tuple[str, str, Callable[..., None], float]] = [
        ("win-rates", "Win rates, with 95% intervals", _win_rates, _ROW_HEIGHT * n_rows + 0.7),
        ("blunders", "Blunders by the cards left, with 95% intervals", _blunders, 0),
        ("value", "The share of winnable positions, by a network's value", _value, 0),
        ("distance", "The share of winnable positions, by a network's distance", _distance, 0),
        ("lengths", "Length against the solver's", _lengths, 0),
        ("budgets", "Search budget against wins", _budgets, 0),
    ]
    for number, (validation, own) in enumerate(_by_validation(curves).items(), 1):
        name = "learning" if number == 1 else f"learning-{number}"
        draw = functools.partial(_learning, curves=own, validation=validation)
        title = f"Learning curves, validated on {validation}"
        if not validation.startswith(f"{task_named(summary['settings']['env_id']).name},"):
            title += ", which is not the task of the table"
        drawers.append((name, title, draw, 0))

    for name, title, draw_on, height in drawers:
        if image := drawn(
            functools.partial(draw_on, summary=summary, colours=colours), kind, height
        ):
            yield Chart(name, title, image)


def drawn(draw_on: Callable[[Axes], None], kind: str, height: float = 0) -> bytes | None:
    """None if there was nothing to draw."""
    file = io.BytesIO()
    with mpl.rc_context(_STYLE):
        figure = Figure((_SIZE[0], max(_SIZE[1], height)), layout="constrained")
        axes = figure.add_subplot()
        axes.grid(alpha=0.25)
        draw_on(axes)
        if not axes.has_data():
            return None
        figure.savefig(file, format=kind, dpi=160)
    return file.getvalue()


def _colours(summary: Summary, curves: Curves) -> dict[str, str]:
    """No two names share a colour, but for grey."""
    agents = summary["agents"]
    names = list(agents | dict(curves))
    ranked = sorted(names, key=lambda name: -agents.get(name, {"win_rate": 0})["win_rate"])
    best = [name for name in names if name in ranked[:_N_COLOURS]]
    return dict.fromkeys(names, _OTHERS) | {name: f"C{i}" for i, name in enumerate(best)}


def _by_validation(curves: Curves) -> dict[str, Curves]:
    """Win rates on other tasks or deals do not belong on one axis."""
    groups: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name, curve in curves.items():
        if curve:
            groups[curve[-1].get("validation", _NOT_RECORDED)][name] = curve
    return dict(groups)


def _label(name: str, longest: int = _LONGEST_NAME) -> str:
    shown = "".join(filter(str.isprintable, name))
    return shown if len(shown) <= longest else "..." + shown[3 - longest :]


def _win_rates(axes: Axes, summary: Summary, colours: Mapping[str, str]) -> None:
    rows = list(summary["agents"].items())
    rows.sort(key=lambda row: -row[1]["win_rate"])
    if len(rows) > MANY_AGENTS:
        axes.tick_params(axis="x", top=True, labeltop=True)
    rows.append((SOLVER_ROW, summary["solver"]))
    for row, (name, result) in enumerate(rows):
        colour = colours.get(name, "black").replace(_OTHERS, "0.4")
        axes.plot([100 * end for end in result["interval"]], [row, row], "|-", color=colour, ms=8)
        axes.plot(100 * result["win_rate"], row, "o", color=colour, ms=4)
    axes.set_yticks(range(len(rows)), [_label(name) for name, _ in rows])
    axes.set(xlabel="deals won (%)", ylim=(len(rows) - 0.5, -0.5))


def _lines(
    axes: Axes, points: Mapping[str, list[tuple[float, float]]], colours: Mapping[str, str]
) -> None:
    legend = {}
    n_others = 0
    for name in filter(points.get, points):
        is_other = colours[name] == _OTHERS
        style: Any = {"linewidth": 0.7, "zorder": 1} if is_other else {"marker": "."}
        (line,) = axes.plot(*zip(*points[name], strict=True), color=colours[name], **style)
        if is_other:
            n_others, other_line = n_others + 1, line
        else:
            legend[line] = _label(name)
    if n_others:
        legend[other_line] = f"{n_others} more"
    if legend:
        outside: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(legend) > 5 else {}
        axes.legend(list(legend), list(legend.values()), fontsize="x-small", **outside)


def _blunders(axes: Axes, summary: Summary, colours: Mapping[str, str]) -> None:
    points: dict[str, list[tuple[float, float]]] = {}
    for name, agent in summary["agents"].items():
        if not agent.get("blunders", {}).get("fatal_moves"):
            continue
        bins = agent["blunders"]["by_cards_left"]
        cards = [sum(each["cards_left"]) / 2 for each in bins]
        points[name] = [(x, 100 * each["rate"]) for x, each in zip(cards, bins, strict=True)]
        low, high = 100 * np.array([each["interval"] for each in bins]).T
        if colours[name] != _OTHERS:
            axes.fill_between(cards, low, high, color=colours[name], alpha=0.15, linewidth=0)
    _lines(axes, points, colours)
    highest = max((rate for line in points.values() for _, rate in line), default=1)
    axes.set(xlabel="cards left", ylabel="fatal moves, of winnable decisions (%)")
    axes.set(xlim=(53, 0), ylim=(0, 1.5 * highest))


def _winnable_by(estimate: str, axes: Axes, summary: Summary, colours: Mapping[str, str]) -> None:
    points: dict[str, list[tuple[float, float]]] = {
        name: [(sum(each["value"]) / 2, 100 * each["winnable_share"]) for each in value["by_value"]]
        for name, agent in summary["agents"].items()
        if (value := agent.get("value")) and value["estimate"] == estimate and value["lost"]
    }
    _lines(axes, points, colours)
    axes.set(xlabel=f"the network's {estimate}", ylabel="positions that can be won (%)")


_value = functools.partial(_winnable_by, "value")
_distance = functools.partial(_winnable_by, "distance")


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


def _learning(
    axes: Axes, summary: Summary, colours: Mapping[str, str], curves: Curves, validation: str
) -> None:
    """A method's seeds become their mean, in a band from the worst to the best."""
    points: dict[str, list[tuple[float, float]]] = {}
    remarks = {}
    for name, curve in curves.items():
        every = [(point["steps"] / 1e6, 100 * point["win_rate"]) for point in curve]
        kinds = [point.get("validation", _NOT_RECORDED) for point in curve]
        points[name] = [xy for xy, kind in zip(every, kinds, strict=True) if kind == validation]
        if others := [xy for xy, kind in zip(every, kinds, strict=True) if kind != validation]:
            axes.plot(*zip(*others, strict=True), "x", color=colours[name], markersize=4)
            remarks["stages"] = "a cross is an earlier stage, validated otherwise"
    colours = dict(colours)
    for name, method in summary["methods"].items():
        if all(points.get(agent) for agent in method["agents"]):
            colours[name] = next(
                (c for a in method["agents"] if (c := colours[a]) != _OTHERS), _OTHERS
            )
            points[name] = _band(axes, [points.pop(a) for a in method["agents"]], colours[name])
            remarks["seeds"] = _BAND
    _lines(axes, points, colours)
    xlabel = "\n".join(["training steps (millions)", *remarks.values()])
    axes.set(xlabel=xlabel, ylabel="validation deals won (%)")
    axes.set_title(textwrap.fill(_label(validation, 120), 70), fontsize="small")


def _band(
    axes: Axes, curves: list[list[tuple[float, float]]], colour: str
) -> list[tuple[float, float]]:
    """Draw the range of some seeds' curves, and return their mean."""
    seeds = [np.array(curve).T for curve in curves]
    steps = min((own for own, _ in seeds), key=max)
    rates = np.array([np.interp(steps, *seed) for seed in seeds])
    axes.fill_between(steps, rates.min(0), rates.max(0), color=colour, alpha=0.25, linewidth=0)
    return list(zip(steps, rates.mean(axis=0), strict=True))


def seed_curves(methods: Mapping[str, list[Any]], title: str, kind: str) -> bytes | None:
    """Each method has a curve for each seed, as pairs of steps and a win rate."""

    def draw(axes: Axes) -> None:
        colours = {name: f"C{number}" for number, name in enumerate(methods)}
        points = {
            name: _band(
                axes, [[(x / 1e6, 100 * y) for x, y in seed] for seed in seeds], colours[name]
            )
            for name, seeds in methods.items()
            if all(seeds)
        }
        _lines(axes, points, colours)
        axes.set(xlabel=f"training steps (millions)\n{_BAND}", ylabel="validation deals won (%)")
        axes.set_title(title, fontsize="small")

    return drawn(draw, kind)
