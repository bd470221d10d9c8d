"""Which games a run trains on. A good agent learns most from the few that it loses."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fcgym import Board, Deals, GameBatch, InvalidBoardError
from fcgym.arrays import Array
from fcgym.env import TASKS
from fcgym_agents.storage import user_code
from fcgym_agents.training import held_out
from fcgym_agents.training.config import Config, Stage
from fcgym_agents.training.win_rates import Mix, StageRate

_LONGEST_BOARD = 65_537
_NO_TICKET = -1


class Curriculum:
    """The source of a run's training games, which deals by the config and tracks the results.

    A `Trainer` has one as `curriculum`. It takes a batch of games from `new_games`, and calls
    `restart` after every step. The curriculum tracks one batch at a time, the latest.

    Args:
        config: the run's settings.
        run: the run folder that the config was read from, if any. No code is imported from it.
    """

    def __init__(self, config: Config, run: Path | None = None) -> None:
        env, section = config.env, config.curriculum
        self._config = config
        self.options: dict[str, Any] = {
            **TASKS[env.id].options,
            **env.model_dump(exclude={"id"}),
            "observation": user_code.observation(env.observation, run),
            "reward": user_code.function("env.reward", env.reward, ("before", "after"), run),
        }
        """The options of the training games, as keyword arguments for `GameBatch` and the envs."""
        self.stage = 0
        """The index of the current stage, counted from 0."""
        self.steps = 0
        """The number of steps that the run has trained for so far."""
        self._sampler = section.sampler and user_code.function(
            "curriculum.sampler", section.sampler, ("n", "rng", "steps"), run
        )
        self._boards = [board for name in section.boards for board in _read(name, env.free_cells)]
        with user_code.naming_faults("curriculum.boards"):
            held_out.refuse_boards(self._boards)
        # When the last stage ends, the env's own games follow.
        self._stages = [*section.stages, Stage()]
        self._replays = bool(config.ppo.retry_lost or config.ppo.rewind_lost)
        self.reseed(config.seed)
        self._stage_rate = StageRate()
        self._mix = Mix()
        self._finished: list[tuple[bool, int]] = []
        self._tickets = np.empty(0, np.int64)
        """Each game's ticket in `StageRate`, or _NO_TICKET if the game is not a first attempt."""
        self._starts: GameBatch | None = None
        self._earlier: GameBatch | None = None

    def reseed(self, seed: int) -> None:
        """Seed the choice of games. The training loop calls this before the trainer's `setup`."""
        self._rng = np.random.default_rng(seed)
        self._next_seed = seed

    def new_games(self, size: int) -> GameBatch:
        """Return a batch of `size` new games of the current stage, under the config's `env`."""
        games = GameBatch(size, seed=self._next_seed, **self.options)
        self._next_seed += size
        self.deal(games, np.arange(size))
        return games

    def deal(self, games: GameBatch, rows: Array) -> None:
        """Start new games of the current stage at these indices of a batch, even if unfinished."""
        self._follow(games)
        self._stage_rate.abandon(self._tickets[rows])
        from_boards = np.zeros(len(rows), np.bool_)
        if self._boards:
            from_boards = self._rng.random(len(rows)) < self._config.curriculum.board_share
            picks = self._rng.integers(len(self._boards), size=from_boards.sum())
            games.restart(rows[from_boards], boards=[self._boards[pick] for pick in picks])
        dealt = rows[~from_boards]
        free_cells, ranks = self._sizes(dealt).T
        if self._sampler and len(dealt):
            with user_code.naming_faults(f"curriculum.sampler {self._config.curriculum.sampler}"):
                self._deal_sampled(games, dealt, free_cells, ranks)
        else:
            games.restart(dealt, free_cells=free_cells, ranks=ranks)
        self._tickets[rows] = self._stage_rate.begin(len(rows))
        if self._starts is not None and self._earlier is not None:
            self._starts.put(rows, games.take(rows))
            self._earlier.put(rows, games.take(rows))

    def _follow(self, games: GameBatch) -> None:
        is_other_size = len(games) != len(self._tickets)
        if is_other_size:
            self._stage_rate.abandon(self._tickets)
            self._tickets = np.full(len(games), _NO_TICKET)
        if self._replays and (is_other_size or not _are_alike(games, self._earlier)):
            self._starts = games.take(slice(None))
            self._earlier = games.take(slice(None))

    def _sizes(self, rows: Array) -> Array:
        """(n, 2): each game's cells and ranks."""
        env, section, stage = self._config.env, self._config.curriculum, self._stages[self.stage]
        cells = stage.free_cells or section.free_cells or [env.free_cells]
        ranks = [stage.ranks] if stage.ranks else section.ranks or [env.ranks]
        kinds = list(itertools.product(cells, ranks))
        if section.follow_win_rates:
            return self._mix.draw(kinds, len(rows), self._rng)
        return np.take(kinds, rows % len(kinds), axis=0)

    def _deal_sampled(self, games: GameBatch, rows: Array, free_cells: Array, ranks: Array) -> None:
        sampler: Any = self._sampler
        starts = list(sampler(len(rows), self._rng, self.steps))
        if isinstance(starts[0], Board):
            held_out.refuse_boards(starts)
            games.restart(rows, boards=starts)
        else:
            held_out.refuse_deals(Deals.parse(starts))
            games.restart(rows, deals=starts, free_cells=free_cells, ranks=ranks)

    def restart(self, games: GameBatch, rows: ArrayLike) -> None:
        """Record the results of ended games, and replace each by a new game or by another attempt.

        Call this after every step, even if no game has ended, because it also saves the positions
        that `ppo.rewind_lost` goes back to.

        Args:
            games: the batch, which is changed in place.
            rows: the games that have ended, as indices or as a bool for each game.
        """
        self._follow(games)
        ended = np.arange(len(games))[np.asarray(rows)] if np.size(rows) else np.arange(0)
        if len(ended):
            self._count(games, ended[self._tickets[ended] != _NO_TICKET])
            self._tickets[ended] = _NO_TICKET
            self.deal(games, ended[~self._play_again(games, ended)])
        if self._earlier is not None and self._config.ppo.rewind_lost:
            is_kept = self._rng.random(len(games)) * self._config.ppo.rewind_steps < 1
            is_kept &= ~(games.over | games.truncated)
            self._earlier.put(is_kept, games.take(is_kept))

    def _play_again(self, games: GameBatch, rows: Array) -> Array:
        """Rewind some lost games, or retry them from the start. Return a bool for each row."""
        if self._starts is None or self._earlier is None:
            return np.zeros(len(rows), np.bool_)
        ppo = self._config.ppo
        # The curriculum follows one batch, and knows nothing of the games of another.
        is_lost = ~games.won[rows] & (games.deals[rows] == self._starts.deals[rows])
        roll = self._rng.random(len(rows))
        is_rewound = is_lost & (roll < ppo.rewind_lost)
        is_retried = is_lost & ~is_rewound & (roll < ppo.rewind_lost + ppo.retry_lost)
        again: Array = is_rewound | is_retried
        if is_retried.any():
            self._earlier.put(rows[is_retried], self._starts.take(rows[is_retried]))
        if again.any():
            games.put(rows[again], self._earlier.take(rows[again]))
        return again

    def _count(self, games: GameBatch, rows: Array) -> None:
        won = games.won[rows]
        self._stage_rate.finish(self._tickets[rows], won)
        self._mix.finish(games.free_cells[rows], games.ranks[rows], won)
        self._finished += zip(won.tolist(), games.steps[rows].tolist(), strict=True)

    def metrics(self) -> dict[str, float]:
        """Return the training metrics of the games that have ended since the last call.

        The keys are `train/win_rate` and `train/episode_length`, over first attempts, if any have
        ended; and `train/stage`, counted from 1, if the config has stages. The training loop calls
        this after each iteration.
        """
        metrics: dict[str, float] = {}
        if self._finished:
            win_rate, length = np.mean(self._finished, axis=0).tolist()
            metrics = {"train/win_rate": win_rate, "train/episode_length": length}
            self._finished.clear()
        if self._stages[1:]:
            metrics["train/stage"] = self.stage + 1
        return metrics

    def advance(self, steps: int, at_least: int = 0) -> None:
        """Move on to the next stage if the current stage has reached its steps or its win rate.

        The training loop calls this after each iteration, with the run's `steps` so far. The
        stage's index becomes no less than `at_least`, which keeps several processes in step.
        """
        self.steps = steps
        while self.stage < at_least or self._stages[self.stage].is_over(
            steps, self._stage_rate.rate
        ):
            self.stage += 1
            self._stage_rate.clear()

    def state_dict(self) -> dict[str, Any]:
        """Return the curriculum's state, which the training loop saves in checkpoints."""
        return {
            "stage": self.stage,
            "rng": self._rng.bit_generator.state,
            "next_seed": self._next_seed,
            "stage_rate": self._stage_rate.state_dict(),
            "mix": self._mix.rates,
            "tickets": self._tickets,
            "starts": self._starts,
            "earlier": self._earlier,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the curriculum from a result of `state_dict`, when a run resumes."""
        self.stage = state["stage"]
        self._rng.bit_generator.state = state["rng"]
        self._next_seed = state["next_seed"]
        self._stage_rate.load_state_dict(state["stage_rate"])
        self._mix.rates = state["mix"]
        self._tickets = state["tickets"]
        self._starts = state["starts"]
        self._earlier = state["earlier"]


def _are_alike(games: GameBatch, others: GameBatch | None) -> bool:
    """Whether two batches have the same rules and options, so that `put` can copy between them."""
    if others is None:
        return False
    own, theirs = games.options, others.options
    names = "max_episode_steps", "illegal_action", "reward"
    return games.rules == others.rules and all(own[name] == theirs[name] for name in names)


def _read(source: str, free_cells: int) -> list[Board]:
    """Read the boards of a board's text, a board file, or a folder of board files."""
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
