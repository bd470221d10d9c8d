"""One run of an entry: one seed on one task. Its function trains, and we score what it returns."""

import dataclasses
import json
import shutil
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from fcgym.errors import whole_number
from fcgym.evaluation.agent import CurvePoint, Planner, Player, Training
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
        """For its logs and checkpoints. They are still there when a stopped run is called again."""
        self._program = program
        self._order = order
        self._watch = Watch()
        self._started = time.perf_counter()
        self._own_weights: set[str | None] = set()
        self._points: list[tuple[int, float, float]] = []
        """The steps, the win rate and the seconds of each validation."""

    def validate(self, agent: Any, steps: int) -> float:
        """The win rate on the task's validation deals. It becomes a point of the learning curve.

        `agent` is whatever `evaluate` or `load_agent` takes, and `steps` are those made so far.

        Raises:
            ValueError: if the run already does not fit its track.
        """
        steps = whole_number("steps", steps.item() if hasattr(steps, "item") else steps, 0)
        if not self._points:
            self._recall(steps)
        moves, solver = self._watch.moves, self._watch.solver
        player = self._player(agent, steps, finished=None)
        with uncounted():
            games = self._order.try_out(player, self._program.name)
        self._watch.moves, self._watch.solver = moves, solver  # its threads were seen too
        win_rate = float(np.mean([game.won for game in games]))
        self._points.append((steps, win_rate, time.perf_counter() - self._started))
        write_atomically(self.folder.with_name(_CURVE), json.dumps(self._points).encode())
        return win_rate

    def _recall(self, steps: int) -> None:
        """A function that goes on from a checkpoint of its own keeps its curve up to there."""
        if self.folder.with_name(_CURVE).exists():
            stored = json.loads(self.folder.with_name(_CURVE).read_bytes())
            self._points = [tuple(point) for point in stored if point[0] < steps]
        if self._points:
            self._started -= self._points[-1][2]

    def _player(self, returned: Any, declared: int | None, **changes: Any) -> Player:
        """Its record says what we saw of its training."""
        with uncounted():
            player = self._order.player(self._program.load(returned, self._order))
        training = player.record.training or Training()
        if self._program.kind == "agents":
            training = as_declared(training)
        elif self._program.kind == "function":
            self._own_weights.add(player.record.checksum)
            training = self._as_seen(training, declared)
        training = dataclasses.replace(training, **changes)
        return player._replace(record=dataclasses.replace(player.record, training=training))

    def _as_seen(self, own: Training, declared: int | None) -> Training:
        watch = self._watch
        teachers = [
            name
            for name, path in watch.teachers.items()
            if name not in self._own_weights
            and not (path and path.resolve().is_relative_to(self.folder.resolve()))
        ]
        deals = [
            own.deals,
            *(env.deals for env in watch.envs if env.deals not in ("random", "daily")),
        ]
        shaped = [env.reward for env in watch.envs if env.reward != "sparse"]
        is_counted = watch.moves and all(env.is_counted for env in watch.envs)
        steps = steps_of(Training(steps=declared, moves=steps_of(own)))
        return dataclasses.replace(
            own,
            steps=steps,
            moves=watch.moves if is_counted or steps is not None else None,
            seconds=round(time.perf_counter() - self._started, 1),
            solver=watch.solver or bool(own.solver),
            teacher=",".join(filter(None, [own.teacher, *teachers])) or None,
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
        except (Exception, SystemExit) as error:
            raise ValueError(
                f"{name} failed on {order}: {type(error).__name__}: {error}"
            ) from error

        player = self._player(returned, self._points[-1][0] if self._points else None)
        curve = tuple(CurvePoint(steps, rate, order.curve_on) for steps, rate, _ in self._points)
        record = dataclasses.replace(
            player.record, curve=curve or player.record.curve, run=order.mark
        )
        check_fit(order.track, order.task, name, record)
        for results in order.scoring:  # of an earlier call, whose agent may have been another
            shutil.rmtree(self.folder.with_name(results), ignore_errors=True)
        for results, settings in order.scoring.items():
            options = JobOptions(self.folder.with_name(results))
            players = [player._replace(record=record)]
            run_evaluation(players, settings, options, AskingOptions(options.out), {})


def as_declared(training: Training | None) -> Training:
    """Whatever a record says was counted, we did not count it."""
    return dataclasses.replace(training or Training(), steps=steps_of(training), moves=None)


def complete_run(program: Program, order: Order, benchmark: Path) -> None:
    Run(program, order, benchmark)._complete()
