"""Agents that take one forward pass a move, with no look-ahead."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from fcgym import Board, GameBatch, Move
from fcgym_agents.history import Trained
from fcgym_agents.layout import Array
from fcgym_agents.networks.protocol import Output, for_playing, infer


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
        self.network = network
        self.observation = observation
        self.taught = taught
        """Whether the solver taught it distances, or else rewards taught it values."""

    def outputs(self, observations: Array, masks: Array) -> Output:
        with for_playing(self.network):
            return infer(self.network, observations, masks)

    def outputs_for(self, games: GameBatch) -> Output:
        return self.outputs(games.observe(self.observation), games.masks())

    def opinion(self, game: GameBatch) -> tuple[Array, str]:
        output = self.outputs_for(game)
        if self.taught:
            estimate = f"The network expects a win to take {output.distances.item():.1f} decisions."
        else:
            estimate = f"The network's value, its expected return: {output.values.item():.2f}."
        return output.probabilities()[0].cpu().numpy(), estimate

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
    """Plays the move that the network scores highest, or draws one if it `samples`."""

    mask_repeats = True
    samples = False

    def start(self, deals: Sequence[int]) -> None:
        """Each game has a stream of its own, so no game depends on the others in its batch."""
        self._streams = [np.random.default_rng(deal) for deal in deals] if self.samples else []

    def act(self, observations: Array, masks: Array, games: Array | None = None) -> Array:
        output = self.outputs(observations, masks)
        if not self.samples:
            return output.log_probs.argmax(dim=1).cpu().numpy()
        if games is None:  # outside the harness
            return output.sample().cpu().numpy()
        cumulative = output.probabilities().cpu().numpy().astype(float).cumsum(axis=1)
        points = np.array([self._streams[game].random() for game in games]) * cumulative[:, -1]
        return np.asarray((cumulative > points[:, None]).argmax(axis=1))
