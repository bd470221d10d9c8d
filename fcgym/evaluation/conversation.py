"""Has a text agent play its games: all in step, or each at its own pace."""

import dataclasses
import queue
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.evaluation.agent import Agent, parameters_of
from fcgym.evaluation.calling import NonsenseError, call_agent
from fcgym.evaluation.replies import Replies
from fcgym.evaluation.terms import Terms
from fcgym.llm.game import Reply, TextGame


@dataclasses.dataclass(frozen=True)
class Talk:
    """How text agents are asked. None of this changes a game."""

    replies: Replies = dataclasses.field(default_factory=Replies)
    concurrency: int = 1
    on_reply: Callable[[], None] | None = None


class Conversation:
    def __init__(
        self, agent: Agent, name: str, deals: Array, games: GameBatch, terms: Terms, talk: Talk
    ) -> None:
        self._agent = agent
        self._name = name
        self._deals = deals
        self._talk = talk
        self._has_history = terms.prompting.history
        self._parameters = parameters_of(agent)
        self._stop = threading.Event()
        self._games = [
            TextGame(games.take([row]), terms.prompting, terms.retries) for row in range(len(games))
        ]
        cells = terms.rules.free_cells
        self._logs = [talk.replies.log(deal, name, cells) for deal in deals.tolist()]

    def play(self) -> list[TextGame]:
        """Each game to its end, going on from the replies that are already there."""
        for game, log in zip(self._games, self._logs, strict=True):
            while not game.has_ended and (reply := log.recall(len(game.turns), game.prompt())):
                game.take_turn(reply)
        rows = list(range(len(self._games)))
        if self._talk.concurrency > 1 or not getattr(self._agent, "batches", True):
            self._play_apart(rows)
        else:
            self._play_in_step(rows)
        return self._games

    def _play_in_step(self, rows: list[int]) -> None:
        while not self._stop.is_set():
            rows = [row for row in rows if not self._games[row].has_ended]
            if not rows:
                return
            self._take_turns(rows)

    def _play_apart(self, rows: list[int]) -> None:
        """The threads are daemons, so that Ctrl-C need not wait for a slow server."""
        waiting = iter(rows)
        outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

        def work() -> None:
            try:
                for row in waiting:
                    self._play_in_step([row])
                outcomes.put(None)
            except BaseException as error:
                self._stop.set()
                outcomes.put(error)

        n_threads = min(self._talk.concurrency, len(rows))
        try:
            for _ in range(n_threads):
                threading.Thread(target=work, daemon=True).start()
            # After a failure, the replies that are in flight are still awaited and kept.
            failures = [outcomes.get() for _ in range(n_threads)]
        finally:
            self._stop.set()
        for failure in filter(None, failures):
            raise failure

    def _take_turns(self, rows: list[int]) -> None:
        arrived: dict[int, Reply] = {}

        def ask(part: slice) -> None:
            arrived.update(zip(rows[part], self._ask(rows[part]), strict=True))

        try:
            call_agent(self._name, self._deals[rows], ask)
        finally:  # also those that came while the deal at fault was looked for
            for row, reply in arrived.items():
                turn = self._games[row].take_turn(reply)
                self._logs[row].add(turn.prompt, reply)
                if self._talk.on_reply:
                    self._talk.on_reply()

    def _ask(self, rows: list[int]) -> list[Reply]:
        games = [self._games[row] for row in rows]
        prompts: Any = [game.messages() if self._has_history else game.prompt() for game in games]
        keywords: dict[str, Any] = {"games": np.array(rows)} if "games" in self._parameters else {}
        act: Any = self._agent.act
        if self._parameters[1:2] in ([], ["games"]):
            replies = act(prompts, **keywords)
        else:
            replies = act(
                prompts, np.concatenate([each.game.masks() for each in games]), **keywords
            )
        if not isinstance(replies, list | tuple | np.ndarray) or len(replies) != len(rows):
            raise NonsenseError(f"act must return a list of {len(rows)} replies")
        return [_checked_reply(reply, row) for row, reply in enumerate(replies)]


def _checked_reply(reply: object, row: int) -> Reply:
    text, n_read, n_written, reasoning = reply if isinstance(reply, Reply) else Reply(reply)  # type: ignore[arg-type]
    for part in (text, reasoning):
        if not isinstance(part, str | None):
            raise NonsenseError(f"a reply is text, not {type(part).__name__}", row)
    return Reply(text and str(text), int(n_read), int(n_written), reasoning)
