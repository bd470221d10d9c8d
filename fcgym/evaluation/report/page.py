"""An evaluation as one self-contained HTML page."""

import base64
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from fcgym.evaluation.checking import rules_of_game
from fcgym.evaluation.postmortem.analysis import Subject, analyse
from fcgym.evaluation.postmortem.page import game_page
from fcgym.evaluation.report.charts import charts
from fcgym.evaluation.report.formats import as_html
from fcgym.evaluation.report.tables import Curves, tables
from fcgym.evaluation.terms import Terms
from fcgym.game.board import Board
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.move import Move, pack_all
from fcgym.game.replay import decisions, replay
from fcgym.jobs.storage import write_atomically
from fcgym.render import picture
from fcgym.version import __version__

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>FreeCell evaluation</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2420; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h2 { font-size: 1.1rem; margin: 2rem 0 0.5rem; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.3rem 0.8rem; border-bottom: 1px solid #d8dfda; text-align: right; }
td { white-space: nowrap; }
tr > :first-child { text-align: left; padding-left: 0; white-space: normal; }
.figures { display: grid; gap: 1.5rem; margin-top: 1.5rem; align-items: start;
           grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }
figure { margin: 0; overflow-wrap: anywhere; }
img { width: 100%; }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 0.5rem; max-width: 56rem; }
.fatal { margin-top: 1.5rem; }
footer { margin-top: 2rem; color: #5b665f; }
</style>
<h1>FreeCell evaluation</h1>"""
_MOST_BOARDS = 6


class _Example(NamedTuple):
    agent: str
    mistake: Mapping[str, Any]
    """With its `deal`, and the moves that it came `after`."""


def write_report(
    path: Path, summary: Mapping[str, Any], curves: Curves, games: Iterable[Mapping[str, Any]]
) -> None:
    first, *others = map(as_html, tables(summary))
    notes = [f"<p>{escape(note)}</p>" for note in summary.get("notes", ())]
    figures = [_figure(title, image) for _, title, image in charts(summary, curves)]
    parts = [_HEAD, first, *notes, '<div class="figures">', *figures, "</div>", *others]

    examples = _examples(summary)
    wanted = {(each.agent, each.mistake["deal"]) for each in examples}
    records = {key: game for game in games if (key := (game["agent"], game["deal"])) in wanted}
    if examples:
        parts.append("<h2>Some fatal moves</h2>")
    for number, example in enumerate(examples, 1):
        subject = _subject(example, summary, records.get((example.agent, example.mistake["deal"])))
        view = Path(f"{path.stem}-games", f"{number}.html")
        (path.parent / view).parent.mkdir(exist_ok=True)
        analysis = analyse(subject, summary["settings"]["explain_nodes"])
        write_atomically(path.parent / view, game_page(analysis))
        parts.append(_fatal_move(example, subject.start, quote(view.as_posix())))
    parts.append(f"<footer>fcgym {__version__}</footer>\n</html>\n")
    write_atomically(path, "\n".join(parts).encode(errors="replace"))


def _figure(caption: str, png: bytes) -> str:
    source = "data:image/png;base64," + base64.b64encode(png).decode()
    return (
        f"<figure><figcaption>{escape(caption)}</figcaption>"
        f'<img alt="{escape(caption)}" src="{source}"></figure>'
    )


def _examples(summary: Mapping[str, Any]) -> list[_Example]:
    """Each agent's first, then each one's second, and so on."""
    ranked = [
        (rank, _Example(name, mistake))
        for name, agent in summary["agents"].items()
        for rank, mistake in enumerate(agent.get("fatal_examples", ()))
    ]
    return [example for _, example in sorted(ranked, key=lambda each: each[0])[:_MOST_BOARDS]]


def _subject(
    example: _Example, summary: Mapping[str, Any], record: Mapping[str, Any] | None
) -> Subject:
    """If the games were not kept, the summary has this one up to its fatal move."""
    name, mistake = example
    if record is None:
        record = {
            "agent": name,
            "moves": f"{mistake['after']} {mistake['move']}",
            "nodes": summary["agents"][name]["mean_nodes"],
            "loss": "the rest of the game was not kept",
            "mistake": mistake,
        }
    settings = summary["settings"]
    rules = rules_of_game(record, settings, Terms.stored_in(settings))
    start = Board.from_deal(mistake["deal"], rules.free_cells, ranks=rules.ranks)
    moves = pack_all(parse_moves(record["moves"]))
    return Subject(f"Deal {mistake['deal']}, {name}", start, moves, rules, record)


def _fatal_move(example: _Example, start: Board, link: str) -> str:
    """Each move on a board of its own, with frames and no arrows, so that nothing is covered."""
    name, mistake = example
    moves = parse_moves(mistake["after"])
    board = replay(start, moves)
    number = 1 + sum(1 for _ in decisions(start, moves))
    boards = []
    for key, label, colour in (
        ("move", "Played", picture.MISTAKE),
        ("better", "Better", picture.HINT),
    ):
        marks = picture.marks_of(board, Move.parse(mistake[key]))
        scene = picture.Scene(board, marks, outlines=((marks, colour),), labels=True)
        boards.append(_figure(f"{label}: {mistake[key]}", picture.png(scene)))
    caption = f"{name}, deal {mistake['deal']}, decision {number}: {mistake['kind']}."
    return (
        f'<p class="fatal">{escape(caption)} <a href="{link}#fatal">Step through the game</a></p>'
        f'<div class="pair">{"".join(boards)}</div>'
    )
