"""Asks a text agent in many conversations, either in lockstep batches or each on its own."""

import contextlib
import dataclasses
import queue
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fcgym.arrays import Array
from fcgym.env.text.game import Message, Reply
from fcgym.evaluation.agent import Agent
from fcgym.evaluation.asking.calling import NonsenseError, call_agent, parameters_of
from fcgym.evaluation.asking.replies import Replies, ReplyLog
from fcgym.usage import Watch, apart

_SECONDS_BETWEEN_LOOKS = 0.2
"""On Windows, Ctrl-C cannot stop a wait that has no timeout."""


@dataclasses.dataclass(frozen=True)
class AskingOptions:
    """How text agents are asked. None of this changes a result."""

    folder: Path | None = None
    """The folder of results, in which replies are kept."""
    concurrency: int = 1
    on_reply: Callable[[], None] | None = None

    @contextlib.contextmanager
    def with_a_folder(self) -> Iterator["AskingOptions"]:
        if self.folder is not None:
            yield self
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            yield dataclasses.replace(self, folder=Path(folder))


class Conversation(Protocol):
    """A game or a puzzle."""

    number: int
    """The deal's number, or the puzzle's number in its file."""
    variant: int
    """Tells apart the reply logs of one agent's conversations with the same `number`."""

    def prompt(self) -> str | None:
        """The next prompt, or None once the conversation has ended."""

    def question(self) -> str | list[Message]:
        """What the agent is given: the prompt, or the chat that ends with it."""

    def masks(self) -> Array:
        """The action mask, as bool (1, 260)."""

    def take(self, reply: Reply) -> None: ...


class Asker:
    """Runs conversations to their ends, continuing from any stored replies."""

    def __init__(
        self, agent: Agent, name: str, conversations: Sequence[Conversation], options: AskingOptions
    ) -> None:
        assert options.folder is not None
        self._agent = agent
        self._name = name
        self._conversations = conversations
        self._options = options
        self._replies = Replies(options.folder)
        parameters = parameters_of(agent)
        self._takes_games = "games" in parameters
        self._takes_masks = len(parameters) > 1 and parameters[1] != "games"
        self._stop = threading.Event()
        self.looked_ahead = False

    def run(self) -> None:
        rows = list(range(len(self._conversations)))
        if self._options.concurrency > 1 or not getattr(self._agent, "batches", True):
            self._run_apart(rows)
        else:
            self._run_in_step(rows)

    def _log(self, row: int) -> ReplyLog:
        conversation = self._conversations[row]
        return self._replies.log(conversation.number, self._name, conversation.variant)

    def _run_in_step(self, rows: list[int]) -> None:
        for row in rows:
            self._log(row).recall(self._conversations[row].prompt, self._conversations[row].take)
        while not self._stop.is_set():
            rows = [row for row in rows if self._conversations[row].prompt() is not None]
            if not rows:
                return
            self._take_turns(rows)

    def _run_apart(self, rows: list[int]) -> None:
        """Run each conversation alone, on daemon threads so that Ctrl-C need not wait for them."""
        waiting = iter(rows)
        ends: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

        @apart()
        def work() -> None:
            try:
                for row in waiting:
                    self._run_in_step([row])
                ends.put(None)
            except BaseException as error:
                self._stop.set()
                ends.put(error)

        n_threads = min(self._options.concurrency, len(rows))
        failures: list[BaseException | None] = []
        try:
            for _ in range(n_threads):
                threading.Thread(target=work, daemon=True).start()
            # After a failure, the replies that are in flight are still awaited and kept.
            while len(failures) < n_threads:
                with contextlib.suppress(queue.Empty):
                    failures.append(ends.get(timeout=_SECONDS_BETWEEN_LOOKS))
        finally:
            self._stop.set()
        if failure := next(filter(None, failures), None):
            raise failure

    def _take_turns(self, rows: list[int]) -> None:
        arrived: dict[int, Reply] = {}

        def ask(part: slice) -> None:
            arrived.update(zip(rows[part], self._ask(rows[part]), strict=True))

        try:
            call_agent(self._name, np.array([self._conversations[row].number for row in rows]), ask)
        finally:  # also keep the replies that came during the search for the deal at fault
            for row, reply in arrived.items():
                conversation = self._conversations[row]
                self._replies.check_model(self._name, reply.model)
                self._log(row).add(conversation.prompt() or "", reply)
                conversation.take(reply)
                if self._options.on_reply:
                    self._options.on_reply()

    def _ask(self, rows: list[int]) -> list[Reply]:
        asked = [self._conversations[row] for row in rows]
        arguments: list[Any] = [[each.question() for each in asked]]
        if self._takes_masks:
            arguments.append(np.concatenate([each.masks() for each in asked]))
        keywords = {"games": np.array(rows)} if self._takes_games else {}
        act: Any = self._agent.act
        with Watch().counting() as watch:
            replies = act(*arguments, **keywords)
        if watch.looked_ahead(len(rows)):
            self.looked_ahead = True
        if not isinstance(replies, list | tuple | np.ndarray) or len(replies) != len(rows):
            raise NonsenseError(f"act must return a list of {len(rows)} replies")
        return [_checked_reply(reply, row) for row, reply in enumerate(replies)]


def _checked_reply(given: Any, row: int) -> Reply:
    reply = given if isinstance(given, Reply) else Reply(given)
    for part in (reply.text, reply.reasoning, reply.model, reply.server_said):
        if not isinstance(part, str | None):
            raise NonsenseError(f"a reply is text, not {type(part).__name__}", row)
    return reply._replace(
        text=reply.text and str(reply.text),
        prompt_tokens=int(reply.prompt_tokens),
        completion_tokens=int(reply.completion_tokens),
        cut_off=bool(reply.cut_off),
        context_full=bool(reply.context_full),
    )
