"""Which games a run trains on. A good agent learns most from the few that it loses."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from fcgym import Board, Deals, GameBatch, InvalidBoardError
from fcgym_agents import parts
from fcgym_agents.layout import Array
from fcgym_agents.training.config import Config, Stage, refuse_held_out

MAX_STEPS = 300
_WINDOW = 200
"""The games over which a stage's win rate is taken."""
_LONGEST_BOARD = 65_537


class Curriculum:
    def __init__(self, config: Config, run: Path | None = None) -> None:
        self._config, env, section = config, config.env, config.curriculum
        self.options: dict[str, Any] = env.model_dump(exclude={"id"}) | {
            "observation": parts.observation(env.observation, run),
            "reward": parts.function("env.reward", env.reward, ("before", "after"), run),
            "max_episode_steps": MAX_STEPS,
        }
        """Of the games, as GameBatch and the envs take them."""
        self._sampler = section.sampler and parts.function(
            "curriculum.sampler", section.sampler, ("n", "rng", "steps"), run
        )
        self._boards = [board for name in section.boards for board in _read(name, env.free_cells)]
        # When the last stage ends, the env's own games follow.
        self._stages = [*section.stages, Stage()]
        self.stage = self.steps = 0
        self._rng = np.random.default_rng(0)
        self._recent: deque[bool] = deque(maxlen=_WINDOW)
        self._finished: list[tuple[bool, int]] = []

    def new_games(self, size: int, seed: int) -> GameBatch:
        games = GameBatch(size, seed=seed, **self.options)
        self.begin(games, seed)
        return games

    def begin(self, games: GameBatch, seed: int) -> None:
        """From here on, all depends only on the seed, `stage` and `steps`."""
        self._rng = np.random.default_rng(seed)
        self._recent.clear()
        self._starts, self._earlier = games.take(slice(None)), games.take(slice(None))
        self._counts = np.zeros(len(games), np.bool_)
        """Whether each game is a first attempt at one of the present stage."""
        self.deal(games, np.arange(len(games)))

    def deal(self, games: GameBatch, rows: Array) -> None:
        """Start new games of the present stage."""
        config, stage, rng = self._config, self._stages[self.stage], self._rng
        cells = stage.free_cells or config.curriculum.free_cells or [config.env.free_cells]
        from_boards = np.zeros(len(rows), np.bool_)
        if self._boards:
            from_boards = rng.random(len(rows)) < config.curriculum.board_share
            picks = rng.integers(len(self._boards), size=from_boards.sum())
            games.restart(rows[from_boards], boards=[self._boards[pick] for pick in picks])
        dealt = rows[~from_boards]
        how: dict[str, Any] = {
            "free_cells": np.take(cells, dealt % len(cells)),
            "ranks": stage.ranks or config.env.ranks,
        }
        if self._sampler and len(dealt):
            with parts.blamed(f"curriculum.sampler {config.curriculum.sampler}"):
                starts = list(self._sampler(len(dealt), rng, self.steps))
                if isinstance(starts[0], Board):
                    games.restart(dealt, boards=starts)
                else:
                    refuse_held_out(Deals.parse(starts))
                    games.restart(dealt, deals=starts, **how)
        else:
            games.restart(dealt, **how)
        self._counts[rows] = True
        if config.ppo.retry_lost or config.ppo.rewind_lost:
            for kept in (self._starts, self._earlier):
                kept.put(rows, games.take(rows))

    def before_step(self, games: GameBatch) -> None:
        """Now and then keep a game's position, which is then `rewind_steps` old on average."""
        if self._config.ppo.rewind_lost:
            chosen = self._rng.random(len(games)) * self._config.ppo.rewind_steps < 1
            self._earlier.put(chosen, games.take(chosen))

    def restart(self, games: GameBatch, rows: Array) -> None:
        """Follow these finished games with new ones, or with another attempt at a lost one."""
        ppo, won, steps = self._config.ppo, games.won[rows], games.steps[rows]
        counted = self._counts[rows]
        self._recent.extend(won[counted].tolist())
        self._finished += zip(won[counted].tolist(), steps[counted].tolist(), strict=True)
        self._counts[rows] = False

        luck = np.where(won, 1, self._rng.random(len(rows)))
        rewound, again = luck < ppo.rewind_lost, luck < ppo.rewind_lost + ppo.retry_lost
        if len(retried := rows[again & ~rewound]):
            self._earlier.put(retried, self._starts.take(retried))
        if again.any():
            games.put(rows[again], self._earlier.take(rows[again]))
        self.deal(games, rows[~again])

    def end_round(self, steps: int) -> dict[str, float]:
        """Go on to the next stage if it is time, and return the round's metrics."""
        self.steps, metrics = steps, {}
        if self._finished:
            win_rate, length = np.mean(self._finished, axis=0).tolist()
            metrics = {"train/win_rate": win_rate, "train/episode_length": length}
            self._finished.clear()
        recent = sum(self._recent) / _WINDOW if len(self._recent) == _WINDOW else -1
        while self._stages[self.stage].is_over(steps, recent):
            self.stage, recent, self._counts[:] = self.stage + 1, -1, False
            self._recent.clear()
        return metrics | ({"train/stage": self.stage + 1} if self._stages[1:] else {})


def _read(source: str, free_cells: int) -> list[Board]:
    """A board's text, a board file, or a folder of them."""
    try:
        if "\n" in source:
            return [Board.parse(source, free_cells)]
        if Path(source).is_dir():
            files = sorted(p for p in Path(source).iterdir() if p.is_file() and p.name[0] != ".")
            if not files:
                raise InvalidBoardError("the folder is empty")
            return [board for file in files for board in _read(str(file), free_cells)]
        with Path(source).open("rb") as file:
            return [Board.parse(file.read(_LONGEST_BOARD), free_cells)]
    except InvalidBoardError as error:
        raise ValueError(f"curriculum.boards: {source!r:.60}: {error}") from None
