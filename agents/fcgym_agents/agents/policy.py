"""The agent that takes one forward pass a move, with no look-ahead."""

from collections.abc import Sequence

import numpy as np

from fcgym.arrays import Array
from fcgym_agents.agents.learned import Learned
from fcgym_agents.agents.trained_moves import trained_moves


class PolicyAgent(Learned):
    """Plays the move that the network scores highest, or draws one if it plays by "sample"."""

    mask_repeats = True
    last_outputs: tuple[Array, Array] | None = None
    """The probabilities and estimates from the latest `act`, for the harness."""

    def start(self, deals: Sequence[int]) -> None:
        """Seed an RNG for each game, so that no game depends on the others in its batch."""
        if self.plays_by == "sample":
            self._rngs = [np.random.default_rng(deal) for deal in deals]

    def act(self, observations: Array, masks: Array, games: Array | None = None) -> Array:
        """Choose actions. A kind of move that training left out is played only as a last resort."""
        if isinstance(self.observation, str) and not (self.take_back and self.supermoves):
            rules = self.take_back, self.supermoves
            masks = trained_moves(observations, masks, self.observation, *rules)
        output = self.outputs(observations, masks)
        self.last_outputs = self.probabilities_and_estimates(output)
        if self.plays_by != "sample":
            return np.asarray(output.log_probs.argmax(axis=1))
        if games is None:  # outside the harness
            rolls = np.random.random(len(masks))  # noqa: NPY002 (so that a user can seed it)
        else:
            rolls = np.array([self._rngs[game].random() for game in games])
        cumulative = self.last_outputs[0].astype(float).cumsum(axis=1)
        return np.asarray((cumulative > (rolls * cumulative[:, -1])[:, None]).argmax(axis=1))
