"""Won games as a Minari dataset. It needs the `minari` extra."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from fcgym.datasets.sweep import Sweep
from fcgym.env.options import MAX_STEPS
from fcgym.env.tasks import ENV_ID
from fcgym.game.board import Board
from fcgym.game.deals import Deals
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.formats.solutions import WrittenGame
from fcgym.game.move import Move
from fcgym.game.replay import env_actions
from fcgym.game.rules import Rules
from fcgym.jobs.formats import stamp
from fcgym.jobs.journal import Journal
from fcgym.jobs.loop import Job
from fcgym.jobs.storage import naming_file, replace_patiently
from fcgym.solver.solve import Effort

DATASET = "data"
"""The name that Minari looks for inside a dataset's folder."""


_Win = tuple[int, list[Move]]


class Demonstrations(Sweep):
    """A sweep, whose solutions are then played in the env."""

    def __init__(
        self, deals: Deals, rules: Rules, effort: Effort, observation: str, out: Path
    ) -> None:
        super().__init__(deals, rules, effort)
        self.settings |= {"command": "demonstrations", "observation": observation}
        self._options = _env_options(rules, observation)
        self._out = out

    def summary(self, journal: Journal) -> dict[str, Any]:
        if not (self._out / DATASET).exists():
            longest = max((line["length"] or 0 for line in journal.records()), default=0)
            solved = (line for line in journal.records() if line["verdict"] == "solvable")
            wins = ((line["deal"], parse_moves(line["moves"])) for line in solved)
            _write_dataset(self._out, wins, longest, self._options, "fcgym's solver")
        return super().summary(journal)


class WrittenDemonstrations(Job):
    """The written games that win a numbered deal. They need no search, and so no shards."""

    kind = "demonstrations"

    def __init__(
        self, games: Sequence[WrittenGame], rules: Rules, observation: str, out: Path
    ) -> None:
        won = [game for game in games if game.won and game.deal]
        if not won:
            raise ValueError("none of these games wins a numbered deal; fcgym verify says why")
        cells = sorted({game.start.free_cells for game in won})
        if len(cells) > 1:
            raise ValueError(f"a dataset has one number of cells, but these games have {cells}")
        self._out = out
        self._options = _env_options(rules.replace(free_cells=cells[0]), observation)
        self._wins = [(game.deal or 0, list(game.moves)) for game in won]
        self._longest = max(len(env_actions(game.start, game.moves)) for game in won)
        digest = hashlib.sha256(repr(self._wins).encode()).hexdigest()
        self.settings = {"command": "demonstrations", "games": digest, **self._options}

    def summary(self, journal: Journal) -> dict[str, Any]:
        if not (self._out / DATASET).exists():
            _write_dataset(self._out, self._wins, self._longest, self._options, "written games")
        return {"settings": self.settings, "solvable": len(self._wins)}


def _env_options(rules: Rules, observation: str) -> dict[str, Any]:
    return {
        "observation": observation,
        "free_cells": rules.free_cells,
        "take_back": rules.take_back,
    }


def _write_dataset(
    folder: Path, wins: Iterable[_Win], longest: int, options: dict[str, Any], algorithm: str
) -> None:
    """Play each deal's win in the env, as an episode. The dataset appears whole or not at all."""
    time_limit = MAX_STEPS if longest < MAX_STEPS else longest + 1  # so that every win stays whole
    env = gym.make(ENV_ID, max_episode_steps=time_limit, **options)
    unfinished = folder / f"{DATASET}-unfinished"
    shutil.rmtree(unfinished, ignore_errors=True)
    about = {
        "dataset_id": _dataset_id(folder),
        "algorithm_name": algorithm,
        "minari_version": minari.__version__,
    }
    with naming_file(folder / DATASET):
        spaces = env.observation_space, env.action_space
        storage = MinariStorage.new(unfinished.resolve(), *spaces, env.spec)
        storage.update_episodes(_episodes(env, wins, options["free_cells"]))
        storage.update_metadata(about | stamp("dataset"))
        replace_patiently(unfinished, folder / DATASET)


def _dataset_id(folder: Path) -> str:
    """Minari lists a dataset only if its id is its folder's path beneath Minari's root."""
    default = Path.home() / ".minari" / "datasets"
    root = Path(os.environ.get("MINARI_DATASETS_PATH", default)).resolve()
    folder = folder.resolve()
    name = folder.relative_to(root).as_posix() if root in folder.parents else folder.name
    return name if has_minari_name(folder) else f"{name}-v0"


def has_minari_name(folder: Path) -> bool:
    """Whether the folder's name ends in a version, as a Minari id must."""
    return re.fullmatch(r"[-\w]+-v[0-9]+", folder.resolve().name) is not None


def _episodes(env: gym.Env[Any, Any], wins: Iterable[_Win], free_cells: int) -> Iterator[Any]:
    for deal, moves in wins:
        # A deal that autoplay wins by itself still takes a step to end.
        actions = env_actions(Board.from_deal(deal, free_cells), moves) or [0]
        first_observation, first_info = env.reset(options={"deal": deal})
        observations, rewards, terminations, truncations, infos = zip(
            *map(env.step, actions), strict=True
        )
        yield EpisodeBuffer(
            options={"deal": deal},
            observations=np.stack([first_observation, *observations]),
            actions=np.array(actions),
            rewards=list(rewards),
            terminations=list(terminations),
            truncations=list(truncations),
            infos={"action_mask": np.stack([info["action_mask"] for info in (first_info, *infos)])},
        )
