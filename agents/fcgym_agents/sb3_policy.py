"""fcgym's networks as a MaskablePPO policy. Saved Stable-Baselines3 models import this module."""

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
    """A policy for sb3-contrib's MaskablePPO that uses one of fcgym's networks, or your own.

    Use it as `MaskablePPO(CardPolicy, env)`, with the env's "cards" or "raw" observation. Other
    arguments are those of `MaskableActorCriticPolicy`.

    Args:
        network: a `NetworkConfig`, by default `NetworkConfig()`; or an `nn.Module` whose
            `forward(observations, masks)` returns logits (n, 260) and values (n,). The values must
            not depend on the masks, because Stable-Baselines3 asks for values without masks.
    """

    def __init__(
        self, *args: Any, network: NetworkConfig | nn.Module | None = None, **kwargs: Any
    ) -> None:
        self._network_given = [network or NetworkConfig()]  # in a list, to be no submodule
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
        """Choose actions (n,), and return them with the values (n, 1) and their log-probs (n,)."""
        output = self._run(obs, action_masks)
        actions = output.log_probs.argmax(dim=1) if deterministic else output.sample()
        return actions, output.values[:, None], output.log_prob(actions)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the values (n, 1), the actions' log-probabilities (n,) and the entropies (n,)."""
        output = self._run(obs, action_masks)
        return output.values[:, None], output.log_prob(actions), output.entropy()

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        """Return the values (n, 1) of a batch of observations."""
        return self._run(obs, None, fill=False).values[:, None]

    def get_distribution(
        self, obs: PyTorchObs, action_masks: Array | None = None
    ) -> MaskableDistribution:
        """Return the policy's distribution over the 260 actions, for a batch of observations."""
        return self.action_dist.proba_distribution(self._run(obs, action_masks).log_probs)
