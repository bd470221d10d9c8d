"""PPO in TorchRL, on the native vector env."""

import gymnasium as gym
import torch
from easy_game import ENV_ID, OPTIONS, action_scorer, critic, win_rate
from tensordict.nn import TensorDictModule
from torchrl.envs import GymWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from fcgym.env import mask_in_observation


def main() -> None:
    torch.manual_seed(0)
    # TorchRL refuses the default autoreset mode. In this one, it resets the games itself.
    envs = gym.make_vec(ENV_ID, 64, autoreset_mode="Disabled", **OPTIONS)
    env = GymWrapper(mask_in_observation(envs), categorical_action_encoding=True)
    env.set_seed(0)

    scorer = action_scorer()
    actor = ProbabilisticActor(
        TensorDictModule(scorer, ["observation"], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    value = ValueOperator(critic(), ["observation"])
    advantage = GAE(gamma=0.95, lmbda=0.9, value_network=value)
    loss = ClipPPOLoss(actor, value, normalize_advantage=True)
    optimiser = torch.optim.Adam(loss.parameters(), 5e-3)

    print(f"before: {win_rate(scorer):.1%}")
    for _ in range(20):
        with torch.no_grad():
            rollout = advantage(env.rollout(32, actor, break_when_any_done=False)).flatten()
        for rows in torch.randperm(len(rollout)).split(256):
            terms = loss(rollout[rows])
            optimiser.zero_grad()
            (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
            optimiser.step()
    print(f"after: {win_rate(scorer):.1%}")


if __name__ == "__main__":
    main()
