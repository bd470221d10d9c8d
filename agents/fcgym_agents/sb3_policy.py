"""The card network as a MaskablePPO policy."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor

from fcgym.env import CARD_FEATURES, decode
from fcgym.game.board import Board, legal_masks, positions_of
from fcgym.kernels.jit import Array
from fcgym.kernels.position import MAX_CELLS
from fcgym.kernels.rules import N_ACTIONS
from fcgym_agents.network import CardNetwork, NetworkConfig, Output


class CardPolicy(MaskableActorCriticPolicy):
    """For `MaskablePPO(CardPolicy, env)` on the "cards" observation.

    It works on the legal moves alone, about ten, in place of SB3's distribution over all 260.
    """

    def __init__(self, *args: Any, network: NetworkConfig | None = None, **kwargs: Any) -> None:
        self.network_config = network or NetworkConfig()
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.network = CardNetwork(self.network_config)
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"network": self.network_config}

    def _run(self, obs: PyTorchObs, masks: Array | Tensor | None) -> Output:
        assert isinstance(obs, Tensor)
        shape = len(obs), N_ACTIONS
        allowed = torch.as_tensor(np.ones(shape, bool) if masks is None else masks)
        output: Output = self.network(obs, allowed.to(obs.device).reshape(shape))
        return output

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Array | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        moves, values, _ = self._run(obs, action_masks)
        actions = moves.best() if deterministic else moves.sample()
        return actions, values[:, None], moves.log_prob(actions)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        moves, values, _ = self._run(obs, action_masks)
        return values[:, None], moves.log_prob(actions), moves.entropy()

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        """SB3 passes no masks here, so the legal moves are worked out from the observation."""
        assert isinstance(obs, Tensor)
        masks = legal_masks(positions_of([*map(_board, obs.cpu().numpy())]), False, autoplay=True)
        return self._run(obs, masks).values[:, None]

    def get_distribution(
        self, obs: PyTorchObs, action_masks: Array | None = None
    ) -> MaskableDistribution:
        return self.action_dist.proba_distribution(self._run(obs, action_masks).moves.dense())


def _board(observation: Array) -> Board:
    taken = observation[:, CARD_FEATURES.index("in_cell")].sum()
    free = observation[0, CARD_FEATURES.index("free_cells")] * MAX_CELLS
    return decode(observation, min(round(taken + free), MAX_CELLS))
