"""Stores each reply of a text agent as it arrives, so that none is paid for twice."""

import hashlib
import json
import shutil
import threading
import warnings
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from fcgym.env.text.game import CUT_OFF, Reply
from fcgym.errors import quoted
from fcgym.evaluation.agent import AgentRecord
from fcgym.jobs.journal import with_unix_ending
from fcgym.jobs.storage import (
    StorageError,
    append_durably,
    check_lease,
    naming_file,
    write_atomically,
)

REPLIES = "replies"
_ASKED_AGAIN = "some stored replies are damaged or answer other prompts, and are asked for again"
_naming_model = threading.Lock()


class ReplyLog:
    """One conversation's replies, a line each, with a checksum of the line and its prompt."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def recall(self, prompt: Callable[[], str | None], take: Callable[[Reply], None]) -> None:
        """Pass each stored reply to `take`, for as long as `prompt` returns a prompt.

        The log is truncated at the first line that is cut short, damaged or for another prompt.
        """
        if not self._path.exists():
            return
        with naming_file(self._path), self._path.open("rb+") as file:
            n_sound_bytes = 0
            for line in file:
                checksum, _, text = with_unix_ending(line).partition(b" ")
                asked = prompt()
                if asked is None or checksum != _checksum(asked, text):
                    if line.endswith(b"\n"):
                        warnings.warn(_ASKED_AGAIN, stacklevel=1)
                    break
                take(Reply(*json.loads(text)))
                n_sound_bytes += len(line)
            check_lease(self._path)
            file.truncate(n_sound_bytes)

    def add(self, prompt: str, reply: Reply) -> None:
        text = json.dumps(reply).encode() + b"\n"
        check_lease(self._path)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        append_durably(self._path, _checksum(prompt, text) + b" " + text)


def _checksum(prompt: str, text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(prompt.encode(errors="replace") + text)


class Replies:
    """The reply logs of the games or puzzles that are not yet in the job's file of lines."""

    def __init__(self, results: Path) -> None:
        self._folder = results / REPLIES

    def log(self, number: int, agent: str, variant: int) -> ReplyLog:
        """`variant` tells apart an agent's conversations on one deal or puzzle."""
        return ReplyLog(self._folder / str(number) / f"{_file_name(agent)}-{variant}.log")

    def check_model(self, agent: str, model: str | None) -> None:
        """Refuse a reply from a different model than the one that gave the agent's earlier ones."""
        if model is None:
            return
        path = self._folder / f"{_file_name(agent)}.model"
        with _naming_model:
            if not path.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
                write_atomically(path, json.dumps(model).encode())
        check_same_model(agent, json.loads(path.read_bytes()), model)

    def remove(self, numbers: Iterable[int]) -> None:
        check_lease(self._folder)
        for number in numbers:
            shutil.rmtree(self._folder / str(number), ignore_errors=True)

    def clear(self) -> None:
        check_lease(self._folder)
        shutil.rmtree(self._folder, ignore_errors=True)


def check_same_model(agent: str, earlier: str, model: str) -> None:
    if model != earlier:
        raise StorageError(
            f"the server now answers for {agent!r} with the model {quoted(model, 100)}, but the "
            f"earlier replies are from {quoted(earlier, 100)}: serve that one, or begin anew"
        )


def _file_name(agent: str) -> str:
    return hashlib.sha256(ascii(agent).encode()).hexdigest()[:16]


def reached_the_limit(record: AgentRecord, reply: Mapping[str, Any]) -> bool:
    """Whether the token limit cut off a stored reply, as opposed to a filter or a full context."""
    limit, n_tokens = _max_tokens(record), reply.get("completion_tokens")
    if limit and n_tokens:
        return bool(reply["outcome"] == CUT_OFF and n_tokens >= limit)
    return reply.get("server_said") == "length"


def limit_note(name: str, record: AgentRecord, n_replies: int) -> str:
    advice = "raise --max-tokens"
    if not _max_tokens(record):
        advice = "you gave no --max-tokens, so the server set the limit"
    return f"The limit on tokens cut off {n_replies:,} of the replies of {name}; {advice}."


def _max_tokens(record: AgentRecord) -> int | None:
    request = record.about.get("request")
    return request.get("max_tokens") if isinstance(request, dict) else None
