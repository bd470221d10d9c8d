"""One run of a benchmark entry: one seed on one task, which is trained and then scored."""

import dataclasses
import json
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fcgym.errors import whole_number
from fcgym.evaluation.agent import AgentError, Planner, Player, Training
from fcgym.evaluation.asking.conversation import AskingOptions
from fcgym.evaluation.asking.job import SHARD
from fcgym.evaluation.benchmark import tasks
from fcgym.evaluation.benchmark.folder import (
    AGENT,
    VALIDATION_RESULTS,
    Submission,
    scoring_of,
    seed_folder,
    validation_on,
)
from fcgym.evaluation.benchmark.tracks import TRACKS, MisfitError, check_fit, steps_of
from fcgym.evaluation.curves import CurvePoint
from fcgym.evaluation.games.job import run_evaluation
from fcgym.evaluation.games.playing import Played, play
from fcgym.game.deals import Deals
from fcgym.jobs import code
from fcgym.jobs.journal import SUMMARY
from fcgym.jobs.loop import JobOptions
from fcgym.jobs.migrations import curve_points
from fcgym.jobs.storage import check_lease, write_atomically
from fcgym.usage import Watch, cpu_seconds, uncounted

_CURVE = "curve.json"
_UNLISTED = ("random", "daily")


class _Point(NamedTuple):
    steps: int
    win_rate: float
    cpu_seconds: float


class Run:
    """One task and seed of the benchmark, as passed to your training function.

    The benchmark creates this object. Your function trains on the env that `env_id` and
    `env_options` describe, may call `validate` along the way, and returns its agent.
    """

    def __init__(
        self,
        submission: Submission,
        task: str,
        seed: int,
        benchmark: Path,
        as_agent: Callable[[Any, "Run"], Any],
    ) -> None:
        self._track = TRACKS[submission.track]
        self.task = task
        """The task's name in the benchmark: "hard", "2Cells", "1Cell" or "Raw"."""
        self.seed = seed
        """The run's random seed. An entry's seeds count up from 0."""
        self.steps = self._track.steps
        """The track's training budget in env steps, or None if the track has no such budget."""
        self.env_id = tasks.ENV_IDS[task]
        """The task's Gymnasium id, such as "FreeCell-2Cells-v1"."""
        self.env_options = tasks.env_options(task, self._track.n_deals)
        """Keywords for any fcgym env, which set the training deals and the baselines' rules."""
        self.folder = seed_folder(benchmark.absolute(), task, seed) / "run"
        """A folder for the run's logs and checkpoints. A resumed run gets the same files."""
        self._submission = submission
        self._name = submission.function or ("this config" if submission.configs else "the agent")
        self._as_agent = as_agent
        self._scoring = scoring_of(submission, task)
        self._validation = validation_on(self._track, task)
        self._watch = Watch()
        self._started = self._cpu_at_start = 0.0
        self._earlier_points: list[_Point] = []
        """The learning curve from before the run was interrupted."""
        self._points: list[_Point] = []

    def __str__(self) -> str:
        return f"{self.task}, seed {self.seed}"

    def validate(self, agent: Any, steps: float) -> float:
        """Return an agent's win rate on the task's validation deals, as a share of 1.

        The win rate is also stored as a point of the run's learning curve.

        Args:
            agent: anything that `evaluate` or `load_agent` accepts as an agent.
            steps: the number of training steps made so far.

        Raises:
            ValueError: if the run already breaks a rule of its track.
            AgentError: if the agent raises an exception or returns an invalid answer.
        """
        steps = steps.item() if hasattr(steps, "item") else steps
        steps = whole_number("steps", round(steps) if isinstance(steps, float) else steps, 0)
        self._earlier_points = [point for point in self._earlier_points if point.steps < steps]
        player = self._player(agent, steps, finished=None)
        with uncounted(others=threading.enumerate()):  # actor threads keep training meanwhile
            games = self._try_out(player)
        win_rate = float(np.mean([game.won for game in games]))
        self._points.append(_Point(steps, win_rate, self._cpu_seconds()))
        curve = json.dumps(self._earlier_points + self._points)
        write_atomically(self.folder.with_name(_CURVE), curve.encode())
        return win_rate

    def _is_done(self) -> bool:
        return (self.folder.with_name(self._submission.scored_results) / SUMMARY).exists()

    def _try_out(self, player: Player, n_deals: int | None = None) -> list[Played]:
        """Play the validation deals, and check that the agent fits the track."""
        settings = self._scoring[VALIDATION_RESULTS]
        check_fit(self._track, self.task, self._name, player.record)
        shards = Deals.parse(list(Deals.parse(settings.deals))[:n_deals]).shards(SHARD)
        games = [game for deals in shards for game in play(player, deals, settings)[0]]
        looked_ahead = games[0]._searched_within_act
        check_fit(self._track, self.task, self._name, player.record, looked_ahead)
        return games

    def _cpu_seconds(self) -> float:
        """The CPU time so far, including an interrupted call's up to its last kept curve point."""
        earlier = self._earlier_points[-1].cpu_seconds if self._earlier_points else 0
        return round(earlier + cpu_seconds() - self._cpu_at_start, 1)

    def _player(self, returned: Any, declared: int | None = None, **changes: Any) -> Player:
        """Make a player whose record has the training as observed. fcgym's trainer has its own."""
        with uncounted():
            player = self._scoring[VALIDATION_RESULTS].player(AGENT, self._as_agent(returned, self))
        training = player.record.training or Training()
        if self._submission.function:
            training = self._as_seen(training, declared)
        elif not self._submission.configs:  # a ready-trained agent's moves were not counted here
            training = dataclasses.replace(training, steps=steps_of(training), moves=None)
        training = dataclasses.replace(training, **changes)
        masks = self.task != tasks.RAW
        record = dataclasses.replace(player.record, training=training, mask_repeats=masks)
        return player._replace(record=record)

    def _as_seen(self, own: Training, declared: int | None) -> Training:
        watch = self._watch
        envs = [
            e for e in watch.envs if e.deals in _UNLISTED or not tasks.are_for_validation(e.deals)
        ]
        deals = [own.deals, *(env.deals for env in envs)]
        unlisted = "train" if self._track.n_deals else None
        deals = [unlisted if each in _UNLISTED else each for each in deals]
        shaped = [env.reward for env in envs if env.reward != "sparse"]
        is_counted = watch.moves and all(env.is_counted for env in envs)
        steps = max((n for n in (declared, steps_of(own)) if n is not None), default=None)
        return dataclasses.replace(
            own,
            steps=steps,
            moves=watch.moves if is_counted or steps is not None else None,
            seconds=None if self._earlier_points else round(time.time() - self._started, 1),
            cpu_seconds=self._cpu_seconds(),
            solver=watch.solver or bool(own.solver),
            deals=",".join(dict.fromkeys(filter(None, deals))) or None,
            reward=shaped[0] if shaped else own.reward,
        )

    def _complete(self, train: Callable[["Run"], Any]) -> dict[str, str | None]:
        """Call the function, and score its agent. Return the checksums of the code that ran."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if (stored := self.folder.with_name(_CURVE)).exists():
            self._earlier_points = [_Point(*point) for point in curve_points(stored.read_bytes())]
        self._watch.is_validation_deal = tasks.is_validation_deal()
        self._started, self._cpu_at_start = time.time(), cpu_seconds()
        try:
            with self._watch.counting():
                returned = train(self)
            if returned is None:
                raise ValueError("it must return its agent")
            points = self._earlier_points + self._points
            player = self._player(returned, points[-1].steps if points else None)
        except MisfitError:
            raise
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"{self._name} failed on {self}: {cause}") from error

        labels = self._validation.labels()
        curve = tuple(CurvePoint(point.steps, point.win_rate, **labels) for point in points)
        record = dataclasses.replace(
            player.record, curve=curve or player.record.curve, run=f"{self.task} {self.seed}"
        )
        self._score(player._replace(record=record))
        return dict(code.checksums_of(code.imported_files()))

    def _score(self, player: Player) -> None:
        check_fit(self._track, self.task, self._name, player.record)
        check_lease(self.folder)
        for results in self._scoring:  # an interrupted call may have scored another agent
            shutil.rmtree(self.folder.with_name(results), ignore_errors=True)
        for results, settings in self._scoring.items():
            out = self.folder.with_name(results)
            try:
                played = run_evaluation([player], settings, JobOptions(out), AskingOptions(out), {})
                searched = played._summary.agents[AGENT].searches
                looked_ahead = searched and not isinstance(player.agent, Planner)
                check_fit(self._track, self.task, self._name, player.record, looked_ahead)
            except AgentError as error:
                raise AgentError(f"{self._name} on {self}", *error.args[1:]) from error
            except MisfitError:
                shutil.rmtree(out)  # or the run would count as finished
                raise


def interrupt_on_sigterm() -> None:
    """Turn the first SIGTERM into KeyboardInterrupt, so that a function's `finally` can save.

    Later ones are ignored, since a scheduler and the job may each send one.
    """

    def interrupt_once(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt_once)
    if hasattr(os, "register_at_fork"):  # a pool ends its workers by that signal
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
