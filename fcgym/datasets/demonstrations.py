"""Won games as a Minari dataset. It needs the `minari` extra."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from fcgym.datasets.sweep import SolverSettings, Sweep
from fcgym.env.tasks import ENV_ID
from fcgym.game.board import Board
from fcgym.game.deals import Deals
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.formats.solutions import WrittenGame
from fcgym.game.move import Move
from fcgym.game.replay import env_actions
from fcgym.jobs.journal import JOB, Journal
from fcgym.jobs.storage import check_same, claimed, read_stamped, stamp, write_stamped

DATASET = "data"
"""The name that Minari looks for inside a dataset's folder."""


class Demonstrations(Sweep):
    """A sweep, whose solutions are then played in the env."""

    def __init__(self, deals: Deals, settings: SolverSettings, observation: str, out: Path) -> None:
        super().__init__(deals, settings)
        self.settings |= {"command": "demonstrations", "observation": observation}
        self._out = out

    def summary(self, journal: Journal) -> dict[str, Any]:
        if not (self._out / DATASET).exists():
            solved = (line for line in journal.records() if line["verdict"] == "solvable")
            games = ((line["deal"], parse_moves(line["moves"])) for line in solved)
            options = {
                key: self.settings[key] for key in ("observation", "free_cells", "take_back")
            }
            write_dataset(self._out, games, options, "solver", "fcgym's solver")
        return super().summary(journal)


def export_written(
    out: Path, games: Sequence[WrittenGame], options: Mapping[str, Any], resume: bool
) -> int:
    """Export the games that win a numbered deal, and return how many there are."""
    wins = [(game.deal, list(game.moves)) for game in games if game.won and game.deal]
    if not wins:
        raise ValueError("none of these games wins a numbered deal; fcgym verify says why")
    digest = hashlib.sha256(repr(wins).encode()).hexdigest()
    settings = {"command": "demonstrations", "games": digest, **options}
    with claimed(out, JOB, resume) as resuming:
        if resuming:
            check_same(out, read_stamped(out / JOB, "job", "settings")["settings"], settings)
        write_stamped(out / JOB, "job", {"settings": settings}, sealed=True)
        if not (out / DATASET).exists():
            write_dataset(out, wins, options, "written", "written games")
    return len(wins)


def write_dataset(
    folder: Path,
    games: Iterable[tuple[int, list[Move]]],
    options: Mapping[str, Any],
    name: str,
    algorithm: str,
) -> None:
    """Play each deal's win in the env, as an episode. The dataset appears whole or not at all."""
    env = gym.make(ENV_ID, **options)
    unfinished = folder / f"{DATASET}-unfinished"
    shutil.rmtree(unfinished, ignore_errors=True)
    spaces = env.observation_space, env.action_space
    storage = MinariStorage.new(unfinished.resolve(), *spaces, env.spec)
    # Without the time limit, so that a long win stays whole.
    storage.update_episodes(_episodes(env.unwrapped, games, options["free_cells"]))
    about = {"dataset_id": f"freecell/{name}-v0", "algorithm_name": algorithm}
    storage.update_metadata(about | {"minari_version": minari.__version__} | stamp("dataset"))
    unfinished.replace(folder / DATASET)


def _episodes(
    env: gym.Env[Any, Any], games: Iterable[tuple[int, list[Move]]], free_cells: int
) -> Iterator[Any]:
    for deal, moves in games:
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
