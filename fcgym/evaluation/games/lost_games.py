"""The lost games of a report: a page of post-mortems for each agent, and their list."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fcgym.evaluation.games.game import GameRecord
from fcgym.evaluation.games.mistakes import STILL_WINNABLE
from fcgym.evaluation.games.postmortem.analysis import as_known, subject_of
from fcgym.evaluation.games.postmortem.page import as_json, games_page
from fcgym.evaluation.games.summary import GamesSummary
from fcgym.jobs.storage import write_atomically

_MOST_GAMES = 1000
_MOST_BYTES = 15_000_000
"""For all agents together. Half may go to replies."""
_BYTES_A_LINK = 100
_MORE = "This page has what the evaluation knows. For every move's verdict and a winning line, run"


class LostGames:
    """Those of one agent."""

    def __init__(self, summary: GamesSummary, page: Path, results: Path | None) -> None:
        self._summary = summary
        self._page = page
        self._results = results
        self._bytes_left = _MOST_BYTES // len(summary.agents)
        self._bytes_for_replies = self._bytes_left // 2
        self._games: dict[int, dict[str, Any]] = {}
        self._links: defaultdict[str, defaultdict[str, list[int]]]
        self._links = defaultdict(lambda: defaultdict(list))
        """The deals, by how they were lost and by their kind of fatal move."""

    def add(self, game: GameRecord) -> None:
        if len(self._games) == _MOST_GAMES or self._bytes_left <= 0:
            return
        n_winnable = game.n_winnable
        if game.mistake and game.mistake.kind == STILL_WINNABLE:
            n_winnable = game.length + 1
        subject = subject_of(game, self._summary.settings, self._summary.agents[game.agent].record)
        shown = as_known(subject, n_winnable) | self._more(game)
        n_reply_bytes = len(as_json(shown["turns"]))
        if game.transcript is not None and n_reply_bytes > self._bytes_for_replies:
            shown["turns"] = {"each": []}
            shown["more"] = f"Its replies are too long for this page. {shown['more']}"
        else:
            self._bytes_for_replies -= n_reply_bytes
        self._bytes_left -= len(as_json(shown)) + _BYTES_A_LINK
        self._games[game.deal] = shown
        self._links[game.loss or ""][game.mistake.kind if game.mistake else ""].append(game.deal)

    def _more(self, game: GameRecord) -> dict[str, str]:
        words = ["--games", str(self._results or "FOLDER"), "--deal", str(game.deal)]
        words += [f"--agent={game.agent}", "--out", "game.html"]
        first = "" if self._results else " fcgym evaluate with --out FOLDER, and then"
        return {"more": _MORE + first, "command": f"fcgym watch {shlex.join(words)}"}

    def link(self, deal: int) -> str | None:
        if deal not in self._games:
            return None
        return f"{quote(self._page.as_posix())}#deal={deal}&amp;fatal"

    def write(self, report: Path) -> None:
        if self._games:
            (report.parent / self._page).parent.mkdir(exist_ok=True)
            page = games_page(self._games, f"../{quote(report.name)}")
            write_atomically(report.parent / self._page, page)

    def listing(self, name: str, n_lost: int) -> Iterator[str]:
        if not self._games:
            return
        first = "" if len(self._games) == n_lost else f"the first {len(self._games):,} of "
        yield f"<h3>{escape(name)}: {first}{n_lost:,}</h3>"
        for loss, by_kind in self._links.items():
            yield f"<details><summary>{escape(loss)}: {sum(map(len, by_kind.values())):,}</summary>"
            for kind, deals in sorted(by_kind.items(), key=lambda item: -len(item[1])):
                links = "".join(f'<a href="{self.link(deal)}">{deal}</a>' for deal in deals)
                label = f"<b>{escape(kind)}</b><br>" if kind else ""
                yield f'<p class="deals">{label}{links}</p>'
            yield "</details>"


def lost_games(
    report: Path, summary: GamesSummary, games: Iterable[GameRecord], results: Path | None
) -> dict[str, LostGames]:
    losses = {
        name: LostGames(summary, Path(f"{report.stem}-games", f"{number}.html"), results)
        for number, name in enumerate(summary.agents, 1)
    }
    for game in games:
        if not game.won:
            losses[game.agent].add(game)
    return losses
