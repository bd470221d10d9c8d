"""A Stable-Baselines3 policy as the network of one of our agents."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy

from fcgym_agents import checkpoints
from fcgym_agents.agents.learned import Model
from fcgym_agents.layout import Array
from fcgym_agents.networks.compiled import NotFiniteError, Prediction
from fcgym_agents.networks.protocol import MASKED, for_playing


class SB3Model(Model):
    """Scores only the legal moves, even for a policy that was trained without masks."""

    def __init__(self, policy: Any, statistics: VecNormalize | None = None) -> None:
        super().__init__(policy)
        self._statistics = statistics if statistics and statistics.norm_obs else None

    def checksum(self) -> str:
        tensors = self.module().state_dict()
        if self._statistics:
            moments: Any = self._statistics.obs_rms
            tensors |= {"mean": torch.tensor(moments.mean), "var": torch.tensor(moments.var)}
        return checkpoints.checksum(tensors)

    def __call__(self, observations: Array, masks: Array) -> Prediction:
        policy: Any = self.module()
        shaped: Any = observations.reshape(len(masks), *policy.observation_space.shape)
        if self._statistics:
            shaped = self._statistics.normalize_obs(shaped)
        illegal = torch.as_tensor(~masks, device=policy.device)
        with torch.no_grad(), for_playing(policy):
            tensor, _ = policy.obs_to_tensor(shaped)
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
