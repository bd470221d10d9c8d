"""An evaluation as one self-contained HTML page."""

import base64
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from fcgym.evaluation.report.charts import charts
from fcgym.evaluation.report.formats import as_html
from fcgym.evaluation.report.tables import Curves, tables
from fcgym.evaluation.rules import Rules
from fcgym.game.board import Board
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.move import Move
from fcgym.game.replay import decisions, replay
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
.figures { display: grid; gap: 1.5rem; margin-top: 1.5rem;
           grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }
figure { margin: 0; overflow-wrap: anywhere; }
img { width: 100%; }
footer { margin-top: 2rem; color: #5b665f; }
</style>
<h1>FreeCell evaluation</h1>"""
_MOST_BOARDS = 6


def report_page(summary: Mapping[str, Any], curves: Curves) -> str:
    first, *others = map(as_html, tables(summary))
    figures = [_figure(title, image) for _, title, image in charts(summary, curves)]
    parts = [_HEAD, first, '<div class="figures">', *figures, "</div>", *others]
    if boards := list(_fatal_moves(summary)):
        parts += [
            "<h2>Some fatal moves</h2>",
            "<p>The red move lost the game. The blue one would have kept it winnable.</p>",
            *('<div class="figures">', *boards, "</div>"),
        ]
    return "\n".join([*parts, f"<footer>fcgym {__version__}</footer>\n</html>\n"])


def _figure(caption: str, png: bytes) -> str:
    source = "data:image/png;base64," + base64.b64encode(png).decode()
    return (
        f"<figure><figcaption>{escape(caption)}</figcaption>"
        f'<img alt="{escape(caption)}" src="{source}"></figure>'
    )


def _fatal_moves(summary: Mapping[str, Any]) -> Iterator[str]:
    rules = Rules.stored_in(summary["settings"])
    examples = [
        (rank, name, example)
        for name, agent in summary["agents"].items()
        for rank, example in enumerate(agent.get("fatal_examples", ()))
    ]
    for _, name, example in sorted(examples, key=lambda each: each[0])[:_MOST_BOARDS]:
        start = Board.from_deal(example["deal"], rules.free_cells, ranks=rules.ranks)
        moves = parse_moves(example["after"])
        board, number = replay(start, moves), 1 + sum(1 for _ in decisions(start, moves))
        arrows = tuple(
            (picture.marks_of(board, Move.parse(example[key])), colour)
            for key, colour in (("move", picture.MISTAKE), ("better", picture.HINT))
        )
        caption = (
            f"{name}, deal {example['deal']}, decision {number}: {example['move']} "
            f"({example['kind']}); better is {example['better']}"
        )
        yield _figure(caption, picture.png(picture.Scene(board, arrows=arrows, labels=True)))
