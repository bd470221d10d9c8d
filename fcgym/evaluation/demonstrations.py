"""The solver's games as a Minari dataset. It needs the `minari` extra."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from fcgym.env.options import ENV_ID
from fcgym.game.board import Board
from fcgym.game.move import parse_moves
from fcgym.game.replay import decisions
from fcgym.storage import stamp

DATASET = "data"
"""The name that Minari looks for inside a dataset's folder."""


def write_dataset(
    folder: Path, solutions: Iterable[Mapping[str, Any]], options: Mapping[str, Any]
) -> None:
    """Play each solution in the env, as an episode. The dataset appears whole or not at all."""
    env = gym.make(ENV_ID, max_episode_steps=-1, **options)
    unfinished = folder / f"{DATASET}-unfinished"
    shutil.rmtree(unfinished, ignore_errors=True)
    storage = MinariStorage.new(
        unfinished.resolve(), env.observation_space, env.action_space, env.spec
    )
    storage.update_episodes(_episodes(env, solutions, options["free_cells"]))
    about = {"dataset_id": "freecell/solver-v0", "algorithm_name": "fcgym's solver"}
    storage.update_metadata(about | {"minari_version": minari.__version__} | stamp("dataset"))
    unfinished.replace(folder / DATASET)


def _episodes(
    env: gym.Env[Any, Any], solutions: Iterable[Mapping[str, Any]], free_cells: int
) -> Iterator[Any]:
    for solution in solutions:
        if solution["verdict"] != "solvable":
            continue
        made = decisions(
            Board.from_deal(solution["deal"], free_cells), parse_moves(solution["moves"])
        )
        # A deal that autoplay wins by itself still takes a step to end.
        actions = [board.action(move) for _, board, move in made] or [0]
        first_observation, first_info = env.reset(options={"deal": solution["deal"]})
        observations, rewards, terminations, truncations, infos = zip(
            *map(env.step, actions), strict=True
        )
        yield EpisodeBuffer(
            options={"deal": solution["deal"]},
            observations=np.stack([first_observation, *observations]),
            actions=np.array(actions),
            rewards=list(rewards),
            terminations=list(terminations),
            truncations=list(truncations),
            infos={"action_mask": np.stack([info["action_mask"] for info in (first_info, *infos)])},
        )
