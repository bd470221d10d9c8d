"""Agents that take one forward pass a move, with no look-ahead."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from fcgym import Board, GameBatch, Move
from fcgym_agents.history import Trained
from fcgym_agents.layout import Array
from fcgym_agents.networks.protocol import Output, infer


@dataclass(frozen=True)
class Analysis:
    """What a network makes of a board. An estimate that it was not trained to give is None."""

    probabilities: dict[Move, float]
    """The likeliest move first."""
    value: float | None
    """The return that it expects, in the reward that it was trained on."""
    distance: float | None
    """The decisions that it expects a win to take."""


class Learned(Trained):
    def __init__(
        self, network: nn.Module, observation: Any = "cards", taught: bool = False
    ) -> None:
        self.network, self.observation = network, observation
        self.taught = taught
        """Whether the solver taught it distances, or else rewards taught it values."""

    def outputs(self, observations: Array, masks: Array) -> Output:
        return infer(self.network, observations, masks)

    def analyse(self, board: Board) -> Analysis:
        """The chances of the env's legal moves on this board, as it stands."""
        game = GameBatch.from_boards([board], autoplay=False, take_back=self.take_back)
        masks = game.masks()
        if board.autoplay() == board:  # as in play, where no take-back may bounce home again
            masks = game.with_options(autoplay=True).masks()
        output = self.outputs(game.observe(self.observation), masks)
        chances = output.probabilities()[0].tolist()
        actions = sorted(np.flatnonzero(masks).tolist(), key=lambda action: -chances[action])
        return Analysis(
            {board.move(action): chances[action] for action in actions},
            None if self.taught else output.values.item(),
            output.distances.item() if self.taught else None,
        )


class PolicyAgent(Learned):
    """Plays the move that the network scores highest."""

    mask_repeats = True

    def act(self, observations: Array, masks: Array) -> Array:
        return self.outputs(observations, masks).log_probs.argmax(dim=1).cpu().numpy()
