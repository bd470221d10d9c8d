"""Agents that take one forward pass a move, with no look-ahead."""

from typing import TYPE_CHECKING

import numpy as np
import torch

from fcgym.kernels.jit import Array
from fcgym_agents.history import Trained
from fcgym_agents.network import CardNetwork, Output

if TYPE_CHECKING:
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy


def infer(network: CardNetwork, observations: Array, masks: Array) -> Output:
    device = network.hosts.device
    with torch.inference_mode():
        inputs = (torch.as_tensor(array, device=device) for array in (observations, masks))
        output: Output = network(*inputs)
    return output


class PolicyAgent(Trained):
    """Plays the move that the network scores highest."""

    def __init__(self, network: CardNetwork, mask_repeats: bool = True) -> None:
        self.network = network
        self.mask_repeats = mask_repeats

    def act(self, observations: Array, masks: Array) -> Array:
        return infer(self.network, observations, masks).moves.best().cpu().numpy()


class MaskablePPOAgent(Trained):
    """Plays the most likely move of any MaskablePPO policy."""

    def __init__(
        self, policy: "MaskableActorCriticPolicy", observation: str, mask_repeats: bool
    ) -> None:
        self.policy = policy
        self.observation = observation
        self.mask_repeats = mask_repeats

    def act(self, observations: Array, masks: Array) -> Array:
        actions, _ = self.policy.predict(observations, action_masks=masks, deterministic=True)
        return np.asarray(actions)
