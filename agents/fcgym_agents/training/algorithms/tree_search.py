"""Search teaches the network, with no solver. To be read from top to bottom.

An iteration deals new games and searches each with the network's own policy and values. The search
plays the network's greedy game first. If that game is lost and the search then wins, the search has
found better moves.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from fcgym import GameBatch
from fcgym.arrays import Array
from fcgym.env import N_ACTIONS
from fcgym_agents.agents.best_first import best_first
from fcgym_agents.agents.priorities import by_value
from fcgym_agents.networks.protocol import Output, as_prediction
from fcgym_agents.training.config import Config
from fcgym_agents.training.trainer import Trainer, means, refuse_win_rates

MAX_GRADIENT_NORM = 1.0


class Examples(NamedTuple):
    """A row for each position of some lines of play."""

    games: GameBatch
    actions: Array
    returns: Array
    lines: Array
    """The index of the line that each position is from."""


class TreeSearch(Trainer):
    @classmethod
    def check(cls, config: Config) -> None:
        super().check(config)
        refuse_win_rates(config)

    def setup(
        self, games: int = 64, expansions: int = 100, gamma: float = 0.996, boldness: float = 0.5
    ) -> None:
        """`boldness` is how far a position's target moves from the policy to the search's move."""
        if min(games, expansions) < 1 or not (0 <= gamma <= 1 and 0 < boldness <= 1):
            raise ValueError("games and expansions are from 1; gamma and boldness from 0 to 1")
        self.n_games = games
        self.expansions = expansions
        self.gamma = gamma
        self.boldness = boldness

    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        starts = self.curriculum.new_games(self.n_games).with_options(max_episode_steps=None)
        trees = best_first(
            starts, lambda games: as_prediction(self.evaluate(games)), self.expansions, by_value
        )

        # The values learn from the network's own games, and from the wins that the search adds.
        rescued = [i for i, tree in enumerate(trees) if tree.win and tree.win is not tree.own_game]
        lines = [tree.own_game.actions() for tree in trees]
        lines += [win.actions() for i in rescued if (win := trees[i].win)]
        examples = play_lines(starts.take([*range(len(trees)), *rescued]), lines, self.gamma)
        targets = self.policy_targets(examples, is_rescue=examples.lines >= len(trees))

        rows = np.arange(len(examples.games))
        logged = [
            self.learn(examples, targets, batch) for batch in self.minibatches(rows) if len(batch)
        ]
        n_wins = sum(tree.win is not None for tree in trees)
        rates = {
            "train/win_rate": (n_wins - len(rescued)) / len(trees),
            "train/search_win_rate": n_wins / len(trees),
        }
        steps = max(sum(tree.expanded for tree in trees), 1)
        return steps, rates | (means(logged) if logged else {})

    def evaluate(self, games: GameBatch) -> Output:
        return self.predict(games.observe(), games.masks())

    def policy_targets(self, examples: Examples, is_rescue: Array) -> torch.Tensor:
        """Return the policy, shifted toward each move by which a winning search overruled it."""
        policy = self.evaluate(examples.games).probabilities()
        actions = self.tensor(examples.actions)
        is_overruled = self.tensor(is_rescue) & (actions != policy.argmax(dim=1))
        searched = functional.one_hot(actions, N_ACTIONS).to(policy.dtype)
        return policy.lerp(searched, self.boldness * is_overruled[:, None])

    def learn(self, examples: Examples, targets: torch.Tensor, rows: Array) -> dict[str, float]:
        games = examples.games.take(rows)
        output = self.forward(games.observe(), games.masks())
        move_loss = -(targets[rows] * output.log_probs).sum(dim=1).mean()
        value_loss = (output.values - self.tensor(examples.returns[rows])).square().mean()
        self.descend(move_loss + value_loss, MAX_GRADIENT_NORM)
        return {"move_loss": move_loss.item(), "value_loss": value_loss.item()}


def play_lines(games: GameBatch, lines: list[list[int]], gamma: float) -> Examples:
    """Play each game's line, and give each position the discounted return that followed it."""
    lengths = np.array([len(line) for line in lines])
    actions = np.zeros((lengths.max(), len(lines)), np.int64)
    for column, line in enumerate(lines):
        actions[: len(line), column] = line
    is_played = np.arange(len(actions))[:, None] < lengths

    positions = [games.take([])]
    returns = np.zeros((len(actions) + 1, len(lines)), np.float32)
    for step, playing in enumerate(is_played):
        moving = games.take(playing)
        positions.append(games.take(playing))
        returns[step, playing] = moving.step(actions[step, playing])
        games.put(playing, moving)
    for step in reversed(range(len(actions))):
        returns[step] += gamma * returns[step + 1]
    _, owners = np.nonzero(is_played)
    return Examples(
        GameBatch.concatenate(positions), actions[is_played], returns[:-1][is_played], owners
    )
