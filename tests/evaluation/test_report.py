import csv
from html.parser import HTMLParser
from pathlib import Path

from fcgym.evaluation import evaluate
from fcgym_agents import load_agent

NAME = '<script>alert("$x^$")</script> & \x1b[31m'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_one_page_in_which_names_stay_text():
    result = evaluate({NAME: load_agent("heuristic"), "b": load_agent("solver")}, "32001-32020")
    curve = [{"steps": 1000, "win_rate": 0.1}, {"steps": 2000, "win_rate": 0.5}]
    result.write_report("report.html", {NAME: curve})
    page = Page(Path("report.html").read_text())
    assert "script" not in page.tags
    assert f"{NAME}, deal 320" in page.text
    for title in ("Win rates", "Length against", "Learning curves", "fatal moves"):
        assert title in page.text
    assert len(page.sources) >= 5
    links = {
        source.partition("&from")[0]
        for source in page.sources
        if not source.startswith(("data:image/png", "#"))
    }
    lost = [game["deal"] for game in result.games() if not game["won"]]
    assert links == {f"report-games/1.html#deal={deal}&fatal" for deal in lost}
    assert Path("report-games/1.html").exists()
    assert (
        page.text.index("b leads") < page.text.index("exact solver") < page.text.index("Win rates")
    )
    assert "\x1b" not in str(result)


def test_names_stay_text_in_every_export():
    names = ["=1+1", r"[a]_50% & \input{x} #$^~", NAME]
    agents = {
        name: load_agent(n)
        for name, n in zip([*names, "b"], ["heuristic", "random"] * 2, strict=True)
    }
    seeds = {"@first": names[:2], "second": [NAME, "b"]}
    result = evaluate(agents, "32001-32010", explain=False, seeds=seeds, out="results")
    curve = [{"steps": 1000, "win_rate": 0.1}, {"steps": 2000, "win_rate": 0.5}]
    result.export("paper", ["csv", "tex", "pdf", "svg"], dict.fromkeys(agents, curve))
    with Path("paper/wins.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["agent"] for row in rows[::2][:2]] == ["'=1+1", names[1]]
    assert [float(rows[0][f"95% interval, {end}"]) for end in ("low", "high")] == result.summary[
        "agents"
    ]["=1+1"]["interval"]
    assert '"\'@first - second",0.0' in Path("paper/method-pairs.csv").read_text()
    escaped = r"{[}a{]}\_50\% \& {\textbackslash}input\{x\} \#\${\textasciicircum}{\textasciitilde}"
    assert escaped in Path("paper/wins.tex").read_text()
    assert Path("paper/win-rates.pdf").read_bytes().startswith(b"%PDF")
    learning = Path("paper/learning.svg").read_text()
    assert ("@first" in learning, "=1+1" in learning) == (True, False)  # one line for the method
    assert "script" not in Page(result._repr_html_()).tags
    assert (
        result.dataframe().groupby("agent").won.sum()[NAME]
        == result.summary["agents"][NAME]["wins"]
    )
