"""Positions with the solver's labels, as .npz files. docs/datasets.md lists the arrays."""

import dataclasses
import io
import json
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.datasets.agent_labels import GameLabeller, Labels
from fcgym.datasets.verdicts import MASKED, SOLVABLE, UNKNOWN, codes_of
from fcgym.env.batch import GameBatch
from fcgym.env.tasks import TASKS, is_scored
from fcgym.game.deals import Deals
from fcgym.game.rules import Rules
from fcgym.jobs.journal import Journal
from fcgym.jobs.loop import Job, ShardResult
from fcgym.jobs.storage import StorageError, write_atomically
from fcgym.kernels.rules import N_ACTIONS
from fcgym.solver.weights import SOLVER_VERSION

DEFAULT_LABEL_NODES = 100_000
_SHARD = 50
_POSITIONS_AT_ONCE = 500


@dataclasses.dataclass(frozen=True)
class LabelShard:
    env_id: str
    rules: Rules
    observation: str
    max_nodes: int
    short: bool
    play: Callable[[Array], Sequence[Sequence[int]]] | None = None
    """Maps deals to an agent's actions in each deal. If None, the solver plays the games."""

    def scripted_games(self, deals: Array) -> tuple[GameBatch, Sequence[Sequence[int]]]:
        """Games of the deals that the task scores, and the actions to play in each game."""
        scored = deals[is_scored(TASKS[self.env_id], deals)]
        options: dict[str, Any] = self.rules.as_options() | {"observation": self.observation}
        games = GameBatch.from_deals(scored, illegal_action="terminate", **options)
        if self.play is None:
            return games, [win.actions for win in games.solve(self.max_nodes, short=self.short)]
        return games, self.play(scored) if len(scored) else []

    def settings(self, command: str, deals: Deals, agent: dict[str, Any] | None) -> dict[str, Any]:
        rules = self.rules.as_options()
        del rules["autoplay"]
        if agent is None:
            del rules["supermoves"]  # only an agent's games store it
        return {
            "command": command,
            "deals": str(deals),
            "solver_version": SOLVER_VERSION,
            "env_id": self.env_id,
            "observation": self.observation,
            **rules,
            "agent": agent,
            "max_nodes": self.max_nodes,
            "short": self.short,
        }

    def __call__(self, deals: Array, _cancel: threading.Event | None = None) -> ShardResult:
        games, scripts = self.scripted_games(deals)
        positions, played, left = _positions_along(games, scripts)
        arrays = {
            "deals": positions.deals,
            "steps": positions.steps.astype(np.int16),
            "observations": positions.observe(),
            "masks": positions.masks(),
            "actions": played,
        }
        labels = (
            self._of_agent(positions, played)
            if self.play
            else self._of_solver(positions, played, left)
        )
        arrays |= labels._asdict()
        file = io.BytesIO()
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
        name = f"deals-{deals[0]:010}.npz"
        data = file.getvalue()
        totals = {"games": sum(len(script) > 0 for script in scripts), "positions": len(positions)}
        line = json.dumps({"file": name, **totals, "crc32": zlib.crc32(data)}) + "\n"
        return ShardResult(deals, [line.encode()], totals, (name, data))

    def _of_solver(self, positions: GameBatch, played: Array, left: Array) -> Labels:
        verdicts = np.full((len(positions), N_ACTIONS), MASKED, np.int8)
        for first in range(0, len(positions), _POSITIONS_AT_ONCE):
            some = positions.take(slice(first, first + _POSITIONS_AT_ONCE))
            parents, actions, children, _ = some.children()
            verdicts[first + parents, actions] = codes_of(children.solve(self.max_nodes))
        # The solver's win proves its own moves solvable, even where a fresh search runs out.
        verdicts[np.arange(len(played)), played] = SOLVABLE
        return Labels(played, left, verdicts)

    def _of_agent(self, positions: GameBatch, played: Array) -> Labels:
        labels = Labels(played.copy(), played.copy(), np.empty((len(played), N_ACTIONS), np.int8))
        labeller = GameLabeller(self.rules, self.max_nodes, self.short)
        for deal in np.unique(positions.deals):
            rows = np.flatnonzero(positions.deals == deal)
            for array, own in zip(
                labels, labeller.labels(positions.take(rows), played[rows]), strict=True
            ):
                array[rows] = own
        return labels


def _positions_along(
    games: GameBatch, scripts: Sequence[Sequence[int]]
) -> tuple[GameBatch, Array, Array]:
    """Replay the scripts: each position, its action and the number of actions left, by game."""
    lengths = np.array([len(script) for script in scripts], np.int64)
    visited = [games.take([])]
    labels = [np.empty((0, 3), np.int64)]

    def choose(playing: GameBatch, rows: Array) -> Array:
        step = len(visited) - 1
        masks = playing.masks()
        # An illegal action ends a game whose script has run out.
        actions: Array = masks.argmin(axis=1)
        for i, row in enumerate(rows):
            if step < lengths[row]:
                actions[i] = scripts[row][step]
        legal = masks[np.arange(len(rows)), actions]
        visited.append(playing.take(legal))
        labels.append(np.column_stack([rows, actions, lengths[rows] - step])[legal])
        return actions

    games.play_out(choose, lengths.max(initial=0))
    owners, actions, left = np.concatenate(labels).T
    order = np.argsort(owners, kind="stable")
    positions = GameBatch.concatenate(visited).take(order)
    return positions, actions[order].astype(np.int16), left[order].astype(np.int16)


class DatasetJob(Job):
    def __init__(self, deals: Deals, settings: dict[str, Any]) -> None:
        self._deals = deals
        self.settings = settings

    def shards(self, n_done: int) -> Iterator[Array]:
        return self._deals.shards(_SHARD, n_done)

    def summary(self, journal: Journal) -> dict[str, Any]:
        return super().summary(journal) | {"deals": journal.n_done}


class Label(DatasetJob):
    kind = "arrays"
    lines_file = "shards.jsonl"

    def __init__(
        self, work: LabelShard, deals: Deals, agent: dict[str, Any] | None, out: Path
    ) -> None:
        super().__init__(deals, work.settings("dataset", deals, agent))
        self.work = work
        self._out = out

    def recall(self, journal: Journal) -> None:
        for shard, deals in zip(journal.records(), self.shards(0), strict=False):
            path = self._out / shard["file"]
            if not path.is_file() or zlib.crc32(path.read_bytes()) != shard["crc32"]:
                self._rebuild(path, shard["crc32"], deals)

    def _rebuild(self, path: Path, crc32: int, deals: Array) -> None:
        assert self.work
        _, data = self.work(deals, None).content
        if zlib.crc32(data) != crc32:
            raise StorageError(
                f"{path} is missing or damaged, and making it again gives other bytes: the agent "
                "is not repeatable, or fcgym or zlib has changed. Restore it, or use a new folder"
            )
        write_atomically(path, data)

    def add(self, result: ShardResult) -> None:
        name, data = result.content
        write_atomically(self._out / name, data)


def unknown_share(folder: Path) -> float:
    """The share of a dataset's legal moves whose verdict is unknown."""
    n_unknown = n_legal = 0
    for path in folder.glob("deals-*.npz"):
        with np.load(path) as arrays:
            verdicts = arrays["verdicts"]
        n_unknown += int(np.count_nonzero(verdicts == UNKNOWN))
        n_legal += int(np.count_nonzero(verdicts))
    return n_unknown / max(n_legal, 1)
