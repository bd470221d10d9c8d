"""What all charts share: their frame, lines with a legend, and learning curves."""

import io
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fcgym.evaluation.results.tables import Chart

Points = Sequence[tuple[float, float]]
Colours = Mapping[str, str]
OTHERS = "0.75"
"""The grey of the agents beyond the best ten."""
_LONGEST_NAME = 32
_N_COLOURS = 10
_LONGEST_ON_A_LINEAR_AXIS = 8
"""The ratio of the longest run to the shortest, above which steps get a log axis."""
_SIZE = 5.6, 3.4
# Users' names are shown as typed: a $ in one does not start a formula.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def drawn(
    name: str, title: str, draw_on: Callable[[Axes], None], kind: str, height: float = 0
) -> Iterator[Chart]:
    """The chart as png, pdf or svg, unless there was nothing to draw."""
    file = io.BytesIO()
    with mpl.rc_context(_STYLE):
        figure = Figure((_SIZE[0], max(_SIZE[1], height)), layout="constrained")
        axes = figure.add_subplot()
        axes.grid(alpha=0.25)
        draw_on(axes)
        if not axes.has_data():
            return
        figure.savefig(file, format=kind, dpi=160)
    yield Chart(name, title, file.getvalue())


def colours_of(ranked: Sequence[str]) -> dict[str, str]:
    """A colour of its own for each of the first ten names, and grey for the rest."""
    return {
        name: f"C{i}" if i < _N_COLOURS else OTHERS for i, name in enumerate(dict.fromkeys(ranked))
    }


def label(name: str, longest: int = _LONGEST_NAME) -> str:
    shown = "".join(filter(str.isprintable, name))
    return shown if len(shown) <= longest else "..." + shown[3 - longest :]


def draw_lines(
    axes: Axes, points: Mapping[str, Points], colours: Colours, marker: str = "."
) -> None:
    """Draw a line for each name. Lines of one colour share a legend entry, as seeds do."""
    lines = {}
    for name in filter(points.get, points):
        colour = colours[name]
        on_top = 3 - list(colours).index(name) / len(colours)  # the best come first
        style: Any = {"marker": marker, "zorder": on_top}
        if colour == OTHERS:
            style = {"linewidth": 0.7, "zorder": 1}
        (lines[colour],) = axes.plot(*zip(*points[name], strict=True), color=colour, **style)
    names = {colour: label(name) for name, colour in reversed([*colours.items()])}
    names[OTHERS] = "others"
    if lines:
        outside: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(lines) > 5 else {}
        axes.legend(list(lines.values()), [names[c] for c in lines], fontsize="x-small", **outside)


def draw_learning(
    axes: Axes, curves: Mapping[str, Sequence[Points]], colours: Colours, title: str
) -> None:
    """Draw each name's mean learning curve, from a curve of (steps, win rate) for each seed."""
    scaled = {
        name: [(np.array(curve) * (1e-6, 100)).T for curve in seeds]
        for name, seeds in curves.items()
        if all(seeds)
    }
    ends = [steps[-1] for seeds in scaled.values() for steps, _ in seeds if steps[-1]]
    is_logarithmic = bool(ends) and max(ends) > _LONGEST_ON_A_LINEAR_AXIS * min(ends)
    means = {}
    for name, seeds in scaled.items():
        steps = min((own for own, _ in seeds), key=max)
        if is_logarithmic:  # linear interpolation is curved on a log axis, so add points
            steps = np.union1d(steps, steps[-1] * np.geomspace(1e-4, 1, 200))
        rates = np.array([np.interp(steps, *seed) for seed in seeds])
        means[name] = list(zip(steps, rates.mean(axis=0), strict=True))
        if len(seeds) > 1:
            axes.fill_between(
                steps, rates.min(0), rates.max(0), color=colours[name], alpha=0.25, lw=0
            )
    draw_lines(axes, means, colours, marker="" if is_logarithmic else ".")
    steps_label = "training steps (millions)"
    if is_logarithmic:
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(min(ends))))
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter("{x:g}")  # the default labels are formulas
        steps_label += ", log scale"
    if any(len(seeds) > 1 for seeds in scaled.values()):
        steps_label += "\na band is the range of the seeds"
    axes.set(xlabel=steps_label, ylabel="validation deals won (%)")
    axes.set_title(textwrap.fill(label(title, 120), 70), fontsize="small")
