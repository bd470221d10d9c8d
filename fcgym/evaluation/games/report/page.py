"""An evaluation as one self-contained HTML page."""

from collections.abc import Iterable, Iterator, Mapping
from html import escape
from pathlib import Path

from fcgym.evaluation.games.records import GameRecord
from fcgym.evaluation.games.report.lost_games import LostGames, lost_games
from fcgym.evaluation.games.report.tables import details
from fcgym.evaluation.games.summary import FatalExample, GamesSummary
from fcgym.evaluation.results import page
from fcgym.evaluation.results.formats import as_html
from fcgym.evaluation.results.tables import Chart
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
    "Fatal choices": "With --critical, each agent is asked once about each of a fixed set of "
    "positions, in which some moves win and others lose. This is the share in which it lost.",
    "Expansions": "The positions that a searching agent looks at, to plan one game.",
    "Value, AUC": "A network's value is the return that it expects. The AUC is how often it rates "
    "a winnable position above a lost one: 1 is always, and 0.5 is chance.",
    "Second network": "One that an agent plays with, beside its own. The steps spent on the second "
    "network are not among the agent's.",
    "Masks repeats": "Moves into a position that the game has been in are barred.",
    "Take-back": "A move from a foundation back to a column.",
    "Notation": "A move is its source and then its target: 1 to 8 are the columns, a to d the "
    "cells, and h is home. 26v4 moves four cards to an empty column, and h3s takes a spade back.",
}


def report_parts(
    path: Path,
    answer: Iterable[str],
    summary: GamesSummary,
    charts: Iterable[Chart],
    games: Iterable[GameRecord],
    results: Path | None,
) -> list[str]:
    """The report's parts as HTML. Also writes the pages of the lost games, beside `path`."""
    losses = lost_games(path, summary, games, results)
    for each in losses.values():
        each.write(path)
    terms = "".join(f"<dt>{term}</dt><dd>{escape(text)}</dd>" for term, text in _TERMS.items())
    listings = _listings(summary, losses)
    contents = ['<a href="#lost">The lost games</a>'] if listings else []
    contents.append('<a href="#terms">Terms and notation</a>')
    return [
        f"<nav>{''.join(contents)}</nav>",
        *answer,
        page.figures(charts),
        *listings,
        *_fatal_moves(summary, losses),
        *map(as_html, details(summary)),
        f'<h2 id="terms">Terms and notation</h2><dl>{terms}</dl>',
    ]


def _listings(summary: GamesSummary, losses: Mapping[str, LostGames]) -> list[str]:
    parts = [
        part
        for name, agent in summary.agents.items()
        for part in losses[name].listing(name, agent.games - agent.wins)
    ]
    opening = "<p>By how they ended, and by their fatal move. Each deal opens its post-mortem.</p>"
    return ['<h2 id="lost">The lost games</h2>', opening, *parts] if parts else []


def _fatal_moves(summary: GamesSummary, losses: Mapping[str, LostGames]) -> Iterator[str]:
    """HTML for a few fatal moves: each agent's first example, then each one's second, and so on."""
    ranked = [
        (rank, name, example)
        for name, agent in summary.agents.items()
        for rank, example in enumerate(agent.fatal_examples or ())
    ]
    if ranked:
        yield "<h2>Some fatal moves</h2>"
    for _, name, example in sorted(ranked, key=lambda each: each[0])[:_MOST_BOARDS]:
        link = losses[name].link(example.deal, "Step through the game", place="fatal")
        yield _fatal_move(name, example, summary.settings.start(example.deal), link)


def _fatal_move(name: str, example: FatalExample, start: Board, link: str) -> str:
    """The played move and the better one on two boards, outlined since arrows would cover cards."""
    moves = parse_moves(example.after)
    board = replay(start, moves)
    number = 1 + sum(1 for _ in decisions(start, moves))
    boards = []
    for move, label, colour in (
        (example.move, "Played", picture.MISTAKE),
        (example.better, "Better", picture.HINT),
    ):
        marks = picture.marks_of(board, Move.parse(str(move)))
        scene = picture.Scene(board, marks, outlines=((marks, colour),), labels=True)
        boards.append(page.figure(f"{label}: {move}", picture.png(scene)))
    caption = escape(f"{name}, deal {example.deal}, decision {number}: {example.kind}.")
    return f'<p class="fatal">{caption} {link}</p><div class="pair">{"".join(boards)}</div>'
