"""Our networks as a MaskablePPO policy. Stable-Baselines3's zips name this module."""

from typing import Any

import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from fcgym.arrays import Array
from fcgym.env import N_ACTIONS
from fcgym_agents.networks.building import our_network
from fcgym_agents.networks.protocol import Output, run
from fcgym_agents.networks.scorer import MoveScorer
from fcgym_agents.networks.settings import NetworkConfig

__all__ = ["CardPolicy"]


class CardPolicy(MaskableActorCriticPolicy):
    """For `MaskablePPO(CardPolicy, env)` on the "cards" or "raw" observation.

    `network` is the shape of one of ours, or any network that follows the protocol. SB3 asks for
    values without giving masks, so they must not depend on them.
    """

    def __init__(
        self, *args: Any, network: NetworkConfig | nn.Module | None = None, **kwargs: Any
    ) -> None:
        self._network_given = [network or NetworkConfig()]  # a list, or torch would adopt it
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        """SB3's documented place for a policy to make its own layers and optimiser."""
        (given,) = self._network_given
        space = self.observation_space
        self.network = our_network(space, given) if isinstance(given, NetworkConfig) else given
        if isinstance(self.network, MoveScorer):
            self.network.value_reads_moves = False
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"network": self._network_given[0]}

    def _run(self, obs: PyTorchObs, masks: Array | Tensor | None, fill: bool = True) -> Output:
        assert isinstance(obs, Tensor)
        shape = len(obs), N_ACTIONS
        allowed = torch.full(shape, fill) if masks is None else torch.as_tensor(masks).bool()
        return run(self.network, obs, allowed.reshape(shape))

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Array | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        output = self._run(obs, action_masks)
        actions = output.log_probs.argmax(dim=1) if deterministic else output.sample()
        return actions, output.values[:, None], output.log_prob(actions)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        output = self._run(obs, action_masks)
        return output.values[:, None], output.log_prob(actions), output.entropy()

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        return self._run(obs, None, fill=False).values[:, None]

    def get_distribution(
        self, obs: PyTorchObs, action_masks: Array | None = None
    ) -> MaskableDistribution:
        return self.action_dist.proba_distribution(self._run(obs, action_masks).log_probs)
