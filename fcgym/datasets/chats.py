"""Games as conversations, in the prompts that the harness gives with `history`."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import Any

from fcgym.arrays import Array
from fcgym.datasets.arrays import DatasetJob, LabelShard
from fcgym.env.batch import GameBatch
from fcgym.env.options import MAX_STEPS
from fcgym.env.text.game import Reply, TextGame
from fcgym.env.text.prompts import Prompting
from fcgym.game.deals import Deals
from fcgym.jobs.formats import JsonLines
from fcgym.jobs.loop import ShardResult


@dataclasses.dataclass(frozen=True)
class ChatShard:
    source: LabelShard

    def __call__(self, deals: Array, _cancel: threading.Event | None = None) -> ShardResult:
        games, scripts = self.source.scripted_games(deals)
        chats = [_chat(games.take([row]), script) for row, script in enumerate(scripts) if script]
        n_positions = sum(len(chat["messages"]) // 2 for chat in chats)
        return ShardResult(deals, JsonLines(chats), {"games": len(chats), "positions": n_positions})


def _chat(game: GameBatch, actions: Sequence[int]) -> dict[str, Any]:
    text = TextGame(game, Prompting(history=True))
    for action in actions[:MAX_STEPS]:
        if not game.masks()[0, action]:  # a planner's game may break the env's repeat mask
            break
        text.take_turn(Reply(rf"\boxed{{{game.board(0).move(action)}}}"))
    return {"deal": int(game.deals[0]), "won": bool(game.won[0]), "messages": text.messages()[:-1]}


class Chats(DatasetJob):
    kind = "chats"
    lines_file = "chats.jsonl"

    def __init__(self, work: ChatShard, deals: Deals, agent: dict[str, Any] | None) -> None:
        super().__init__(deals, work.source.settings("dataset --chat", deals, agent))
        self.work = work
