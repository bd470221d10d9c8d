"""A Stable-Baselines3 policy as the network of one of our agents."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy

from fcgym.arrays import Array
from fcgym.kernels.network import MASKED
from fcgym_agents.agents.learned import Model
from fcgym_agents.agents.policy import PolicyAgent
from fcgym_agents.networks.compiled import NotFiniteError, Prediction
from fcgym_agents.networks.protocol import for_playing
from fcgym_agents.storage import checkpoints


class SB3Model(Model):
    """Scores only the legal moves, even for a policy that was trained without masks."""

    def __init__(self, policy: Any, statistics: VecNormalize | None = None) -> None:
        super().__init__(policy)
        self._statistics = statistics if statistics and statistics.norm_obs else None

    def checksum(self) -> str:
        tensors = self.module().state_dict()
        moments: Any = self._statistics.obs_rms if self._statistics else {}
        for key, each in (moments if isinstance(moments, dict) else {"": moments}).items():
            tensors |= {f"{key}mean": torch.tensor(each.mean), f"{key}var": torch.tensor(each.var)}
        return checkpoints.checksum(tensors)

    def _normalised(self, observations: Any) -> Any:
        return self._statistics.normalize_obs(observations) if self._statistics else observations

    def predict(self, observations: Any, masks: Array, is_greedy: bool) -> Array:
        """The policy's own choice, for actions that one mask of legal moves does not describe."""
        policy: Any = self.module()
        given = {"action_masks": masks} if isinstance(policy, MaskableActorCriticPolicy) else {}
        with for_playing(policy):
            seen = self._normalised(observations)
            actions, _ = policy.predict(seen, deterministic=is_greedy, **given)
        return np.asarray(actions)

    def __call__(self, observations: Any, masks: Array) -> Prediction:
        policy: Any = self.module()
        shape = policy.observation_space.shape
        if shape is not None and len(shape) == 1:  # as FlattenObservation gives them
            observations = observations.reshape(len(masks), *shape)
        illegal = torch.as_tensor(~np.asarray(masks, np.bool_), device=policy.device)
        with torch.no_grad(), for_playing(policy):
            tensor, _ = policy.obs_to_tensor(self._normalised(observations))
            if isinstance(policy, DQNPolicy):
                values, best = policy.q_net(tensor).masked_fill(illegal, MASKED).max(dim=1)
                logits = torch.full(masks.shape, MASKED, device=policy.device)
                logits.scatter_(1, best[:, None], 0.0)
            else:
                given = (masks,) if isinstance(policy, MaskableActorCriticPolicy) else ()
                logits = policy.get_distribution(tensor, *given).distribution.logits
                values = policy.predict_values(tensor)[:, 0]
        if not values.isfinite().all():
            raise NotFiniteError("the model's outputs are not finite")
        log_probs = logits.masked_fill(illegal, MASKED).log_softmax(dim=1)
        return Prediction(log_probs.cpu().numpy(), values.cpu().numpy(), values.cpu().numpy())


class OwnActionsAgent(PolicyAgent):
    """An agent for a model whose wrappers change the actions. It plays by SB3's `predict`."""

    model: SB3Model

    def act(self, observations: Any, masks: Array, games: Array | None = None) -> Array:
        return self.model.predict(observations, masks, is_greedy=self.plays_by != "sample")
