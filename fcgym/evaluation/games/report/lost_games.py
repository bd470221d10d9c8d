"""Each agent's page of post-mortems in a report: its lost games, or all games of a text agent."""

import itertools
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fcgym.evaluation.games.mistakes import UNKNOWN
from fcgym.evaluation.games.records import GameRecord
from fcgym.evaluation.games.report.postmortem.analysis import analyse
from fcgym.evaluation.games.report.postmortem.page import as_json, games_page
from fcgym.evaluation.games.report.postmortem.subject import explained, subject_of, with_wins
from fcgym.evaluation.games.summary import GamesSummary
from fcgym.game.deals import Deals
from fcgym.jobs.storage import write_atomically

_MOST_GAMES = 1000
_MOST_BYTES = 15_000_000
"""The size limit for all agents' pages together. Up to half may go to replies."""
_BYTES_PER_LINK = 120
_QUICK_NODES = 1000
"""The search budget for a game with no known fatal move, to prove its last positions lost."""
_WON = "won"
_MORE = "For the verdict of every move in every position, run"


class LostGames:
    """One agent's page of post-mortems, and the report's links to it."""

    def __init__(self, summary: GamesSummary, page: Path, results: Path | None) -> None:
        self._summary = summary
        self._page = page
        self._results = results
        self._bytes_left = _MOST_BYTES // len(summary.agents)
        self._bytes_for_replies = self._bytes_left // 2
        self._games: dict[int, dict[str, Any]] = {}
        self._won: list[int] = []
        self._left_out: list[int] = []
        self._links: defaultdict[str, defaultdict[str, list[int]]]
        self._links = defaultdict(lambda: defaultdict(list))
        """The deals, by how they were lost and by their kind of fatal move."""

    def add(self, game: GameRecord, wins: Iterable[str]) -> None:
        """`wins` are the moves of the games that won the same deal."""
        if game.won:
            self._won.append(game.deal)
            if game.transcript is None:
                return
        if len(self._games) == _MOST_GAMES or self._bytes_left <= 0:
            self._left_out.append(game.deal)
            return
        settings = self._summary.settings
        subject = with_wins(
            subject_of(game, settings, self._summary.agents[game.agent].record), wins
        )
        is_explained = game.mistake and game.mistake.kind != UNKNOWN
        subject = explained(subject, settings.explain_nodes if is_explained else _QUICK_NODES)
        shown = analyse(subject) | self._more(game) | {"link": self._id("game", game.deal)}
        n_reply_bytes = len(as_json(shown["turns"]))
        if game.transcript is not None and n_reply_bytes > self._bytes_for_replies:
            shown["turns"] = {"each": []}
            shown["more"] = f"Its replies are too long for this page. {shown['more']}"
        else:
            self._bytes_for_replies -= n_reply_bytes
        self._bytes_left -= len(as_json(shown)) + _BYTES_PER_LINK
        self._games[game.deal] = shown
        self._links[game.loss or _WON][game.mistake.kind if game.mistake else ""].append(game.deal)

    def _more(self, game: GameRecord) -> dict[str, str]:
        words = ["--games", str(self._results or "FOLDER"), "--deal", str(game.deal)]
        words += [f"--agent={game.agent}", "--out", "game.html"]
        first = "" if self._results else " fcgym evaluate with --out FOLDER, and then"
        return {"more": _MORE + first, "command": f"fcgym watch {shlex.join(words)}"}

    def _id(self, place: str, deal: int) -> str:
        return f"{place}-{self._page.stem}-{deal}"

    def link(self, deal: int, text: object, place: str = "game") -> str:
        """An HTML link to a deal's post-mortem, with an id that the page uses to link back."""
        if deal not in self._games:
            return ""
        name = self._id(place, deal)
        back = "" if place == "game" else f"&amp;from={name}"
        address = f"{quote(self._page.as_posix())}#deal={deal}&amp;fatal{back}"
        return f'<a id="{name}" href="{address}">{text}</a>'

    def write(self, report: Path) -> None:
        if self._games:
            (report.parent / self._page).parent.mkdir(exist_ok=True)
            page = games_page(self._games, f"../{quote(report.name)}", self._absent())
            write_atomically(report.parent / self._page, page)

    def _absent(self) -> list[tuple[str, str]]:
        """Lists of deals, each with a reason for not being on the page. The first match applies."""
        reasons: list[tuple[list[int] | str, str]] = [
            (self._won, "the agent won it"),
            (self._left_out, "the agent lost it, but the page has no room for all lost games"),
            (
                self._summary.settings.deals,
                "it was skipped, as the task counts only winnable deals",
            ),
        ]
        return [(str(Deals.parse(deals)), reason) for deals, reason in reasons if deals]

    def listing(self, name: str, n_lost: int) -> Iterator[str]:
        if not self._games:
            return
        n_shown = sum(not game["is_won"] for game in self._games.values())
        first = "" if n_shown == n_lost else f"the first {n_shown:,} of "
        n_won = len(self._games) - n_shown
        won = f", and {n_won:,} won, with their replies" if n_won else ""
        yield f"<h3>{escape(name)}: {first}{n_lost:,} lost{won}</h3>"
        for loss, by_kind in sorted(self._links.items(), key=lambda item: item[0] == _WON):
            yield f"<details><summary>{escape(loss)}: {sum(map(len, by_kind.values())):,}</summary>"
            for kind, deals in sorted(by_kind.items(), key=lambda item: -len(item[1])):
                links = "".join(self.link(deal, deal) for deal in deals)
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
    for _, of_deal in itertools.groupby(games, lambda game: game.deal):
        together = list(of_deal)
        wins = [game.moves for game in together if game.won]
        for game in together:
            losses[game.agent].add(game, wins)
    return losses
