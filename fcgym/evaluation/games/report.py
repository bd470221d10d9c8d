"""An evaluation as one self-contained HTML page."""

from collections.abc import Iterable, Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any

from fcgym.evaluation.games.game import GameRecord
from fcgym.evaluation.games.lost_games import LostGames, lost_games
from fcgym.evaluation.games.settings import EvaluationSettings
from fcgym.evaluation.games.tables import details, headline, overview
from fcgym.evaluation.results import page
from fcgym.evaluation.results.charts import charts
from fcgym.evaluation.results.formats import as_html
from fcgym.evaluation.results.tables import Curves, Summary
from fcgym.game.board import Board
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.move import Move
from fcgym.game.replay import decisions, replay
from fcgym.render import picture

_MOST_BOARDS = 4
_TERMS = {
    "95% interval": "Where the win rate would lie on other deals of this kind, 19 times in 20. "
    "For a method with several seeds, it covers other seeds too.",
    "Decision": "A move that the agent chose. Safe cards go home by themselves.",
    "Fatal move": "The one that turned a game that could be won into one that cannot, as the exact "
    "solver proves. A lost game with none was still winnable, unsolvable, or is unknown.",
    "Blunders": "The fatal moves, as a share of the decisions made in winnable positions.",
    "Value, AUC": "A network's value is the return that it expects. The AUC is how often it rates "
    "a winnable position above a lost one: 1 is always, and 0.5 is chance.",
    "Masks repeats": "Moves into a position that the game has been in are barred.",
    "Take-back": "A move from a foundation back to a column.",
    "Notation": "A move is its source and then its target: 1 to 8 are the columns, a to d the "
    "cells, and h is home. 26v4 moves four cards to an empty column, and h3s takes a spade back.",
}


def write_report(
    path: Path, summary: Summary, curves: Curves, games: Iterable[GameRecord], results: Path | None
) -> None:
    losses = lost_games(path, summary, games, results)
    for each in losses.values():
        each.write(path)
    terms = "".join(f"<dt>{term}</dt><dd>{escape(text)}</dd>" for term, text in _TERMS.items())
    parts = [
        *page.answer(headline(summary), overview(summary), summary["notes"]),
        '<p><a href="#terms">What the terms and the notation mean</a></p>',
        page.figures(charts(summary, curves)),
        *_listings(summary, losses),
        *_fatal_moves(summary, losses),
        *map(as_html, details(summary)),
        f'<h2 id="terms">Terms and notation</h2><dl>{terms}</dl>',
    ]
    page.write_page(path, "FreeCell evaluation", parts)


def _listings(summary: Summary, losses: Mapping[str, LostGames]) -> list[str]:
    parts = [
        part
        for name, agent in summary["agents"].items()
        for part in losses[name].listing(name, agent["games"] - agent["wins"])
    ]
    opening = "<p>By how they ended, and by their fatal move. Each deal opens its post-mortem.</p>"
    return ["<h2>The lost games</h2>", opening, *parts] if parts else []


def _fatal_moves(summary: Summary, losses: Mapping[str, LostGames]) -> Iterator[str]:
    """Each agent's first example, then each one's second, and so on."""
    ranked = [
        (rank, name, mistake)
        for name, agent in summary["agents"].items()
        for rank, mistake in enumerate(agent.get("fatal_examples", ()))
    ]
    if ranked:
        yield "<h2>Some fatal moves</h2>"
    settings = EvaluationSettings.of_summary(summary)
    for _, name, mistake in sorted(ranked, key=lambda each: each[0])[:_MOST_BOARDS]:
        deal = mistake["deal"]
        yield _fatal_move(name, mistake, settings.start(deal), losses[name].link(deal))


def _fatal_move(name: str, mistake: Mapping[str, Any], start: Board, link: str | None) -> str:
    """Each move on a board of its own, with frames and no arrows, so that nothing is covered."""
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
        boards.append(page.figure(f"{label}: {mistake[key]}", picture.png(scene)))
    caption = escape(f"{name}, deal {mistake['deal']}, decision {number}: {mistake['kind']}.")
    step = f' <a href="{link}">Step through the game</a>' if link else ""
    return f'<p class="fatal">{caption}{step}</p><div class="pair">{"".join(boards)}</div>'
