"""One run of an entry: one seed on one task. Its function trains, and we score what it returns."""

import dataclasses
import json
import shutil
import signal
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from fcgym.errors import whole_number
from fcgym.evaluation.agent import AgentError, CurvePoint, Planner, Player, Training
from fcgym.evaluation.asking.conversation import AskingOptions
from fcgym.evaluation.asking.job import SHARD
from fcgym.evaluation.benchmark.folder import AGENT, VALIDATION_RESULTS, seed_folder
from fcgym.evaluation.benchmark.tasks import ENV_IDS
from fcgym.evaluation.benchmark.tracks import Track, check_fit, steps_of
from fcgym.evaluation.games.job import run_evaluation
from fcgym.evaluation.games.playing import Played, play
from fcgym.evaluation.games.settings import Settings
from fcgym.game.deals import Deals
from fcgym.jobs.loop import JobOptions
from fcgym.jobs.storage import write_atomically
from fcgym.usage import Watch, uncounted

_CURVE = "curve.json"


class Program(NamedTuple):
    """What is entered."""

    name: str
    kind: Literal["function", "config", "agents"]
    """We count for a function, our trainer does for a config, and agents have only their word."""
    train: Callable[["Run"], Any]
    load: Callable[[Any, "Order"], Any]
    """Makes an agent of what `train` returns."""


class Order(NamedTuple):
    """All that a run's process needs to know of the benchmark."""

    track: Track
    task: str
    seed: int
    mark: str
    """A checksum of the entry, with the task and the seed."""
    env_options: Mapping[str, Any]
    scoring: Mapping[str, Settings]
    """For each folder of results."""
    curve_on: str
    """The `validation` of its curve's points."""

    def __str__(self) -> str:
        return f"{self.task}, seed {self.seed}"

    def player(self, agent: object) -> Player:
        player = self.scoring[VALIDATION_RESULTS].player(AGENT, agent)
        masks = self.env_options["mask_repeats"]
        return player._replace(record=dataclasses.replace(player.record, mask_repeats=masks))

    def try_out(self, player: Player, name: str, n_deals: int | None = None) -> list[Played]:
        """Its games of the validation deals, if it fits the track."""
        settings = self.scoring[VALIDATION_RESULTS]
        check_fit(self.track, self.task, name, player.record)
        shards = Deals.parse(list(Deals.parse(settings.deals))[:n_deals]).shards(SHARD)
        games = [game for deals in shards for game in play(player, deals, settings)[0]]
        looked_ahead = not isinstance(player.agent, Planner) and games[0].nodes is None
        check_fit(self.track, self.task, name, player.record, looked_ahead)
        return games


class _Point(NamedTuple):
    """A validation, and what the run had spent by then."""

    steps: int
    win_rate: float
    seconds: float
    moves: int
    solver: bool


class Run:
    """What an entry's function is called with, for one task and seed. The benchmark makes it."""

    def __init__(self, program: Program, order: Order, benchmark: Path) -> None:
        self.task = order.task
        """ "hard", "2Cells", "1Cell" or "Raw"."""
        self.seed = order.seed
        """From 0."""
        self.steps = order.track.steps
        """The track's budget, or None if it has none."""
        self.env_id = ENV_IDS[order.task]
        """The task's id."""
        self.env_options = dict(order.env_options)
        """The baselines' rules and the training deals, as keywords for any of our envs."""
        self.folder = seed_folder(benchmark, order.task, order.seed) / "run"
        """For its logs and checkpoints. Except on Ray, a stopped run finds them there again."""
        self._program = program
        self._order = order
        self._watch = Watch()
        self._started = time.time()
        self._earlier_seconds = 0.0
        self._points: list[_Point] = []

    def validate(self, agent: Any, steps: int) -> float:
        """The win rate on the task's validation deals. It becomes a point of the learning curve.

        `agent` is whatever `evaluate` or `load_agent` takes, and `steps` are those made so far.

        Raises:
            ValueError: if the run already does not fit its track.
        """
        steps = whole_number("steps", steps.item() if hasattr(steps, "item") else steps, 0)
        if not self._points:
            self._recall(steps)
        player = self._player(agent, steps, finished=None)
        with uncounted(others=threading.enumerate()):  # a loop's actors go on meanwhile
            games = self._order.try_out(player, self._program.name)
        win_rate = float(np.mean([game.won for game in games]))
        watch = self._watch
        self._points.append(_Point(steps, win_rate, self._seconds(), watch.moves, watch.solver))
        write_atomically(self.folder.with_name(_CURVE), json.dumps(self._points).encode())
        return win_rate

    def _recall(self, steps: int) -> None:
        """A function that goes on from a checkpoint of its own keeps all it spent up to there."""
        if self.folder.with_name(_CURVE).exists():
            stored = json.loads(self.folder.with_name(_CURVE).read_bytes())
            self._points = [_Point(*point) for point in stored if point[0] < steps]
        if self._points:
            last = self._points[-1]
            self._earlier_seconds = last.seconds
            self._watch.moves += last.moves
            self._watch.solver |= last.solver

    def _seconds(self) -> float:
        return round(self._earlier_seconds + time.time() - self._started, 1)

    def _player(self, returned: Any, declared: int | None, **changes: Any) -> Player:
        """Its record says what we saw of its training."""
        with uncounted():
            player = self._order.player(self._program.load(returned, self._order))
        training = player.record.training or Training()
        if self._program.kind == "agents":
            training = as_declared(training)
        elif self._program.kind == "function":
            training = self._as_seen(training, declared)
        training = dataclasses.replace(training, **changes)
        return player._replace(record=dataclasses.replace(player.record, training=training))

    def _as_seen(self, own: Training, declared: int | None) -> Training:
        watch = self._watch
        deals = [own.deals, *(env.deals for env in watch.envs)]
        unlisted = "train" if self._order.track.n_deals else None
        deals = [unlisted if each in ("random", "daily") else each for each in deals]
        shaped = [env.reward for env in watch.envs if env.reward != "sparse"]
        is_counted = watch.moves and all(env.is_counted for env in watch.envs)
        steps = max((n for n in (declared, steps_of(own)) if n is not None), default=None)
        return dataclasses.replace(
            own,
            steps=steps,
            moves=watch.moves if is_counted or steps is not None else None,
            seconds=self._seconds(),
            solver=watch.solver or bool(own.solver),
            deals=",".join(dict.fromkeys(filter(None, deals))) or None,
            reward=shaped[0] if shaped else own.reward,
        )

    def _complete(self) -> None:
        name, order = self._program.name, self._order
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with self._watch.counting():
                returned = self._program.train(self)
            if returned is None:
                raise ValueError("it must return its agent")
            player = self._player(returned, self._points[-1].steps if self._points else None)
        except (Exception, SystemExit) as error:
            raise ValueError(
                f"{name} failed on {order}: {type(error).__name__}: {error}"
            ) from error

        curve = tuple(CurvePoint(p.steps, p.win_rate, order.curve_on) for p in self._points)
        record = dataclasses.replace(
            player.record, curve=curve or player.record.curve, run=order.mark
        )
        check_fit(order.track, order.task, name, record)
        for results in order.scoring:  # of an earlier call, whose agent may have been another
            shutil.rmtree(self.folder.with_name(results), ignore_errors=True)
        for results, settings in order.scoring.items():
            options = JobOptions(self.folder.with_name(results))
            players = [player._replace(record=record)]
            try:
                run_evaluation(players, settings, options, AskingOptions(options.out), {})
            except AgentError as error:
                raise AgentError(f"{name} on {order}", *error.args[1:]) from error


def as_declared(training: Training | None) -> Training:
    """Whatever a record says was counted, we did not count it."""
    return dataclasses.replace(training or Training(), steps=steps_of(training), moves=None)


def _interrupt_once(*_: object) -> None:
    """So that a function's `finally` can save. After Ctrl-C, the job sends SIGTERM too."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def complete_run(program: Program, order: Order, benchmark: Path) -> None:
    if program.kind == "function" and threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, _interrupt_once)
    Run(program, order, benchmark)._complete()
