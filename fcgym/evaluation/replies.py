"""Keeps each reply of a text agent as it arrives, so that none is bought twice."""

import hashlib
import json
import shutil
import zlib
from pathlib import Path

from fcgym.jobs.storage import append_durably, naming_file
from fcgym.llm.game import Reply

REPLIES = "replies"


class ReplyLog:
    """One game's replies, a line each, with the checksums of the line and of its prompt.

    A line that was cut short, is damaged or answers another prompt is dropped, with all after it.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._lines = path.read_bytes().splitlines(keepends=True) if path and path.exists() else []

    def recall(self, turn: int, prompt: str) -> Reply | None:
        if turn >= len(self._lines):
            return None
        checksum, _, text = self._lines[turn].partition(b" ")
        if checksum == _checksum(prompt, text):
            return Reply(*json.loads(text))
        del self._lines[turn:]
        if self._path:
            with naming_file(self._path), self._path.open("ab") as file:
                file.truncate(sum(map(len, self._lines)))
        return None

    def add(self, prompt: str, reply: Reply) -> None:
        text = json.dumps(reply).encode() + b"\n"
        self._lines.append(_checksum(prompt, text) + b" " + text)
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            append_durably(self._path, self._lines[-1])


def _checksum(prompt: str, text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(prompt.encode(errors="replace") + text)


class Replies:
    """The logs of the games that games.jsonl does not have yet. With no folder, in memory."""

    def __init__(self, results: Path | None = None) -> None:
        self._folder = results and results / REPLIES
        self._logs: dict[int, dict[str, ReplyLog]] = {}

    def log(self, deal: int, agent: str, free_cells: int) -> ReplyLog:
        name = f"{hashlib.sha256(ascii(agent).encode()).hexdigest()[:16]}-{free_cells}.log"
        logs = self._logs.setdefault(deal, {})
        if name not in logs:
            logs[name] = ReplyLog(self._folder and self._folder / str(deal) / name)
        return logs[name]

    def forget(self) -> None:
        self._logs.clear()

    def remove(self, deal: int | None = None) -> None:
        """One deal's files, or all."""
        if self._folder:
            shutil.rmtree(self._folder / str(deal or ""), ignore_errors=True)
