"""PPO in RLlib, with a module that masks its logits."""

from typing import Any

import gymnasium as gym
from easy_game import ENV_ID, OPTIONS, action_scorer, critic, win_rate
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule

from fcgym.env import mask_in_observation


class MaskedModule(TorchRLModule, ValueFunctionAPI):  # type: ignore[misc]
    def setup(self) -> None:
        self.scorer, self.value = action_scorer(), critic()

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        seen = batch[Columns.OBS]
        logits = self.scorer(seen["observations"]).masked_fill(seen["action_mask"] == 0, -1e9)
        return {Columns.ACTION_DIST_INPUTS: logits}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return self.value(batch[Columns.OBS]["observations"]).squeeze(-1)


def make_env(_config: Any) -> gym.Env[Any, Any]:
    return mask_in_observation(gym.make(ENV_ID, **OPTIONS), "observations", "action_mask")


def main() -> None:
    tune.register_env("freecell", make_env)
    algorithm = (
        PPOConfig()
        # RLlib's checker would step an unmasked action, which these options refuse.
        .environment("freecell", disable_env_checking=True)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=16)
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
        .training(lr=5e-3, gamma=0.95, lambda_=0.9, num_epochs=2, minibatch_size=256)
        .training(train_batch_size_per_learner=2048)
        .debugging(seed=0)
        .build_algo()
    )
    print(f"before: {win_rate(algorithm.get_module().scorer):.1%}")
    for _ in range(12):
        algorithm.train()
    print(f"after: {win_rate(algorithm.get_module().scorer):.1%}")
    algorithm.stop()


if __name__ == "__main__":
    main()
