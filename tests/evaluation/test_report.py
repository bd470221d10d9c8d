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
    for title in ("Win rates", "Length against", "Search budget", "Learning curves", "fatal moves"):
        assert title in page.text
    assert len(page.sources) >= 5
    assert all(source.startswith("data:image/png") for source in page.sources)
    assert "\x1b" not in str(result)
