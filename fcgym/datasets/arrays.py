"""Positions with the solver's labels, as .npz files. docs/datasets.md lists the arrays."""

import dataclasses
import io
import json
import threading
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.tasks import TASKS, is_scored
from fcgym.game.constants import N_ACTIONS
from fcgym.game.deals import Deals
from fcgym.jobs.journal import Journal
from fcgym.jobs.loop import Job, ShardResult
from fcgym.jobs.storage import StorageError, write_atomically
from fcgym.solver.weights import SOLVER_VERSION

MASKED, SOLVABLE, UNSOLVABLE, UNKNOWN = range(4)
DEFAULT_LABEL_NODES = 100_000
_SHARD = 50
_POSITIONS_AT_ONCE = 500


@dataclasses.dataclass(frozen=True)
class LabelShard:
    env_id: str
    options: dict[str, Any]
    """Of GameBatch."""
    max_nodes: int
    short: bool
    play: Callable[[Array], Sequence[Sequence[int]]] | None = None
    """An agent's actions in each of some deals. Without it, the games are the solver's."""

    def __call__(self, deals: Array, _cancel: threading.Event | None = None) -> ShardResult:
        scored = deals[is_scored(TASKS[self.env_id], deals)]
        games = GameBatch.from_deals(scored, illegal_action="terminate", **self.options)
        scripts: Sequence[Sequence[int]]
        if self.play is None:
            scripts = [win.actions for win in games.solve(self.max_nodes, short=self.short)]
        else:
            scripts = self.play(scored) if len(scored) else []
        positions, played, left = _positions_along(games, scripts)
        arrays = {
            "deals": positions.deals,
            "steps": positions.steps.astype(np.int16),
            "observations": positions.observe(),
            "masks": positions.masks(),
            "actions": played,
            "solver_actions": played,
            "decisions_left": left,
            "verdicts": self._verdicts(positions),
        }
        if self.play is not None:
            wins = positions.solve(self.max_nodes, short=self.short)
            firsts = np.pad(wins.actions, ((0, 0), (0, 1)), constant_values=-1)[:, 0]
            arrays["solver_actions"] = firsts.astype(np.int16)
            arrays["decisions_left"] = np.where(wins.solvable, wins.lengths, -1).astype(np.int16)
        else:  # its own win proves that, even if a fresh search would not find it in time
            arrays["verdicts"][np.arange(len(played)), played] = SOLVABLE
        file = io.BytesIO()
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
        name, data = f"deals-{deals[0]:010}.npz", file.getvalue()
        totals = {"games": sum(map(bool, map(len, scripts))), "positions": len(positions)}
        line = json.dumps({"file": name, **totals, "crc32": zlib.crc32(data)}) + "\n"
        return ShardResult(len(deals), line.encode(), totals, (name, data))

    def _verdicts(self, positions: GameBatch) -> Array:
        verdicts = np.full((len(positions), N_ACTIONS), MASKED, np.int8)
        for first in range(0, len(positions), _POSITIONS_AT_ONCE):
            some = positions.take(slice(first, first + _POSITIONS_AT_ONCE))
            parents, actions, children, _ = some.children()
            found = children.solve(self.max_nodes)
            codes = np.select([found.solvable, found.unsolvable], [SOLVABLE, UNSOLVABLE], UNKNOWN)
            verdicts[first + parents, actions] = codes
        return verdicts


def _positions_along(
    games: GameBatch, scripts: Sequence[Sequence[int]]
) -> tuple[GameBatch, Array, Array]:
    """Game by game: each position, its action, and the script's actions from there on."""
    lengths = np.array([len(script) for script in scripts], np.int64)
    visited, labels = [games.take([])], [np.empty((0, 3), np.int64)]

    def choose(playing: GameBatch, rows: Array) -> Array:
        step, masks = len(visited) - 1, playing.masks()
        ends = masks.argmin(axis=1)  # an illegal action ends a game whose script has run out
        actions = np.array(
            [scripts[r][step] if step < lengths[r] else e for r, e in zip(rows, ends, strict=True)]
        )
        legal = masks[np.arange(len(rows)), actions]
        visited.append(playing.take(legal))
        labels.append(np.column_stack([rows, actions, lengths[rows] - step])[legal])
        return actions

    games.play_out(choose, lengths.max(initial=0))
    owners, actions, left = np.concatenate(labels).T
    order = np.argsort(owners, kind="stable")
    positions = GameBatch.concatenate(visited).take(order)
    return positions, actions[order].astype(np.int16), left[order].astype(np.int16)


class Label(Job):
    kind, lines_file, runs_in_kernels, shard_size = "arrays", "shards.jsonl", False, _SHARD

    def __init__(
        self, work: LabelShard, deals: Deals, agent: dict[str, Any] | None, out: Path
    ) -> None:
        self.work, self._out = work, out
        self.settings = {
            "command": "dataset",
            "deals": str(deals),
            "solver_version": SOLVER_VERSION,
        }
        self.settings |= {"env_id": work.env_id, **work.options, "agent": agent}
        self.settings |= {"max_nodes": work.max_nodes, "short": work.short}

    def recall(self, journal: Journal) -> None:
        for shard in journal.records():
            path = self._out / shard["file"]
            if not path.is_file() or zlib.crc32(path.read_bytes()) != shard["crc32"]:
                raise StorageError(f"{path} is missing or damaged")

    def add(self, result: ShardResult) -> None:
        name, data = result.content
        write_atomically(self._out / name, data)

    def summary(self, journal: Journal) -> dict[str, Any]:
        totals = {name: journal.totals[name] for name in ("games", "positions")}
        return {"settings": self.settings, "deals": journal.deals_done, **totals}
