"""Figures that could mislead."""

import csv
import itertools
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from fcgym.evaluation import Evaluation, compare, evaluate
from fcgym.evaluation.results.formats import as_latex, printable
from fcgym.evaluation.results.latex import as_latex_text
from fcgym.evaluation.results.tables import interval, percent, table_of
from fcgym.render import picture
from fcgym_agents import load_agent
from fcgym_agents.training import train
from tests.samples import tiny


@pytest.fixture
def drawn(monkeypatch):
    """The axes of each chart that is saved."""
    axes, save = [], Figure.savefig

    def watched(figure, *args, **kwargs):
        axes.append(figure.axes[0])
        save(figure, *args, **kwargs)

    monkeypatch.setattr(Figure, "savefig", watched)
    return axes


def test_runs_that_were_validated_on_other_deals_get_charts_of_their_own(cli, drawn):
    for name, deals in (("a", "32001-32003"), ("b", "32004-32006")):
        train(tiny(steps=1, **{"validation.deals": deals}), name)
    cli(
        "evaluate",
        "--agent=a",
        "--agent=b",
        "--deals=1-2",
        "--no-explain",
        "--out=r",
        "--export=png",
    )
    learning = [axes for axes in drawn if "training steps" in axes.get_xlabel()]
    assert [len(axes.lines) for axes in learning] == [1, 1]
    assert [axes.get_title()[-11:] for axes in learning] == ["32001-32003", "32004-32006"]


def test_the_chart_of_budgets_has_only_runs_that_had_those_budgets(drawn):
    def budget_charts(result):
        drawn.clear()
        result.export("paper", "png")
        return [axes for axes in drawn if "expansions allowed" in axes.get_xlabel()]

    rates = []
    for budget in (100, 1000):
        agents = {"solver": load_agent("solver"), "random": load_agent("random")}
        result = evaluate(agents, "1-20", max_nodes=budget, explain=False, out=f"{budget}")
        rates.append([budget, 100 * result.summary["agents"]["solver"]["win_rate"]])
        assert not budget_charts(result)
    both = compare(["100", "1000"], out="both")
    assert list(both.summary["agents"]) == ["100/solver", "random", "1000/solver"]
    ((line,),) = (axes.lines for axes in budget_charts(Evaluation.load("both")))
    assert line.get_xydata().tolist() == rates


def test_a_budget_stands_beside_its_agent():
    agents = {name: load_agent(name) for name in ("solver", "heuristic")}
    result = evaluate(agents, "32001-32012", max_nodes=60, ranks=10, free_cells=2)
    assert result.summary["agents"]["solver"]["losses"]["gave up"]
    assert "solver may expand 60 positions a deal" in str(result)
    result.export("paper", "csv")
    with Path("paper/wins.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["agent"] == "solver")
    assert row["expansions allowed"] == "60"


def test_the_decisions_until_a_fatal_move_count_only_games_that_have_one():
    result = evaluate({"a": load_agent("random")}, "32001-32020")
    lost = [game for game in result.games() if not game["won"]]
    fatal = [game["decisions_until_fatal"] for game in lost if "index" in game["mistake"]]
    figures = result.summary["agents"]["a"]["decisions_until_fatal"]
    assert 0 < len(fatal) < len(lost)
    assert (figures["games"], figures["median"]) == (len(fatal), np.median(fatal))


@pytest.mark.parametrize(
    ("terms", "n_curves"), [({}, 1), ({"env": "FreeCell-2Cells-v1"}, 0), ({"free_cells": 3}, 0)]
)
def test_a_curve_is_drawn_only_for_the_task_of_the_table(drawn, terms, n_curves):
    train(tiny(steps=1), "run")
    evaluate({"a": load_agent("run")}, "1-3", explain=False, **terms).export("paper", "png")
    assert sum("training steps" in axes.get_xlabel() for axes in drawn) == n_curves


def test_the_reports_boards_have_one_move_each_and_nothing_drawn_across_a_card(monkeypatch):
    scenes, png = [], picture.png
    monkeypatch.setattr(picture, "png", lambda scene: scenes.append(scene) or png(scene))
    evaluate({"a": load_agent("heuristic")}, "32001-32020").write_report("report.html")
    assert scenes
    for scene in scenes:
        plain = picture.Scene(scene.board, scene.last_move, labels=True)
        marked = (picture.pixels(scene) != picture.pixels(plain)).any(axis=2)
        solid = np.lib.stride_tricks.sliding_window_view(marked, (9, 9)).all(axis=(2, 3))
        colours = {tuple(pixel) for pixel in picture.pixels(scene)[marked]}
        assert not solid.any()  # an arrow's head would be
        assert (picture.MISTAKE in colours) != (picture.HINT in colours)


class Noisy:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def act(self, observations, masks):
        return (self.rng.random(masks.shape) * masks).argmax(axis=1)


def test_a_hundred_agents_stay_readable(drawn):
    result = evaluate({f"agent {i}": Noisy(i) for i in range(100)}, "1-8", ranks=7, explain=False)
    result.export("paper", ["csv", "png"])
    assert len(result.summary["pairs"]) == 4950
    assert len(Path("paper/pairs.csv").read_text().splitlines()) == 100
    rates, lengths = drawn
    rates.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in rates.get_yticklabels()]
    assert not any(one.overlaps(other) for one, other in itertools.pairwise(boxes))
    colours = [line.get_color() for line in lengths.get_legend().get_lines()]
    assert len(colours) == len(set(colours)) == 11


NAMES = ["λ=0.6", "ΩΑ ε≤1", "Ångström ß", "名前 🙂"]


def latex_of_names():
    evaluate({name: Noisy(0) for name in NAMES}, 1, ranks=5, explain=False).export("paper", "tex")
    return Path("paper/wins.tex").read_text("utf-8")


def test_latex_is_plain_ascii():
    text = latex_of_names()
    assert text.isascii()
    for name in (
        r"\ensuremath{\lambda}=0.6",
        r"\ensuremath{\Omega}A \ensuremath{\varepsilon}\ensuremath{\leq}1",
        r"\r{A}ngstr\"om {\ss}",
        "U+540D",
    ):
        assert name in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_sets_any_name():
    characters = "\n\n".join(as_latex_text(printable(chr(code))) for code in range(0x20, 0x2C00))
    body = latex_of_names() + characters
    rules = r"\let\toprule\hline \let\midrule\hline \let\bottomrule\hline"
    page = rf"\documentclass{{article}}{rules}\begin{{document}}{body}\end{{document}}"
    Path("page.tex").write_text(page)
    subprocess.run(["pdflatex", "-halt-on-error", "page.tex"], check=True, capture_output=True)


def test_a_name_on_the_command_line_may_hold_an_equals_sign(cli):
    assert "λ=0.6  " in cli("evaluate", "--agent", "λ=0.6=heuristic", "--deals", 1)[1]


def test_a_method_may_have_a_seeds_name_but_not_two_budgets():
    agents = {"x": Noisy(0), "y": Noisy(1)}
    assert evaluate(agents, 1, seeds={"x": ["x", "y"]}, explain=False).export("paper", "png")
    for budget in (20, 1000):
        evaluate({"s": load_agent("solver")}, "1-5", max_nodes=budget, out=f"{budget}")
    result = compare(["m=20", "m=1000"])
    assert not result.summary["methods"]
    assert "it has another budget" in str(result)


def test_a_latex_table_has_its_units_in_the_heading_and_its_remarks_beneath():
    row = {"agent": "a_b", "score": percent(0.5), "95% interval": interval((0.25, 0.75))}
    table = table_of("t", "Title", [row | {"steps are": "declared", "remarks": "used 5% & more"}])
    lines = as_latex(table).splitlines()
    assert r"agent & \shortstack{score\\(\%)} & 95\% interval \\" in lines
    assert r"a\_b$^{1}$ & 50.00 & {[}25.00, 75.00] \\" in lines
    assert lines[-1] == r"\par $^{1}$steps are declared; used 5\% \& more.}"
