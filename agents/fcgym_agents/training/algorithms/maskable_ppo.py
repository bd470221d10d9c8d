"""sb3-contrib's MaskablePPO as a trainer, a rollout at a time."""

from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from torch import nn

from fcgym import GameBatch
from fcgym.arrays import Array
from fcgym.env.sb3 import FreeCellVecEnv
from fcgym_agents.networks.compiled import NotFiniteError
from fcgym_agents.networks.protocol import device_of
from fcgym_agents.sb3_policy import CardPolicy
from fcgym_agents.training.config import Config
from fcgym_agents.training.curriculum import Curriculum
from fcgym_agents.training.optimiser import OPTIMISERS
from fcgym_agents.training.trainer import Trainer, scheduled

_OUR_NAMES = {"train/policy_gradient_loss": "train/policy_loss"}


class _CurriculumEnv(FreeCellVecEnv):
    def __init__(self, size: int, curriculum: Curriculum) -> None:
        super().__init__(size, **curriculum.options)
        self._curriculum = curriculum
        super().reset()

    def take_over(self, games: GameBatch) -> None:
        self.batch.load_state_dict(games.state_dict())

    def reset(self) -> Array:
        """Return the observations without dealing, since the curriculum deals the games."""
        return self.batch.observe()

    def step_async(self, actions: Array) -> None:
        self._curriculum.restart(self.batch, [])  # which keeps positions to rewind to
        super().step_async(actions)

    def restart(self, rows: Array) -> None:
        self._curriculum.restart(self.batch, rows)


class MaskablePPOTrainer(Trainer):
    """MaskablePPO, configured by the section `ppo`."""

    @classmethod
    def check(cls, config: Config) -> None:
        if config.ppo.keep < 1 or config.precision != "float32":
            raise ValueError("MaskablePPO needs ppo.keep 1 and precision 'float32'")

    def __init__(self, config: Config, network: nn.Module, curriculum: Curriculum) -> None:
        super().__init__(config, network, curriculum)
        ppo = config.ppo
        is_stock = config.network.kind == "mlp"
        self._env = _CurriculumEnv(ppo.envs, curriculum)
        self._rate = config.optimiser.learning_rate
        policy: dict[str, Any] = {
            "optimizer_class": OPTIMISERS[config.optimiser.kind],
            "optimizer_kwargs": {"weight_decay": config.optimiser.weight_decay},
        }
        self._model = MaskablePPO(
            "MlpPolicy" if is_stock else CardPolicy,
            self._env,
            learning_rate=lambda _: self._rate,
            n_steps=ppo.rollout_steps,
            batch_size=config.optimiser.batch_size,
            n_epochs=ppo.epochs,
            gamma=ppo.gamma,
            gae_lambda=ppo.gae_lambda,
            clip_range=ppo.clip_range,
            vf_coef=ppo.value_weight,
            policy_kwargs=policy if is_stock else policy | {"network": network},
            device=device_of(network),
        )
        self._model.set_logger(Logger(None, []))
        self.network = self._model.policy if is_stock else network
        self.optimiser = self._model.policy.optimizer

    def setup(self) -> None:
        self._env.take_over(self.curriculum.new_games(self.config.ppo.envs))

    def state_dict(self) -> dict[str, Any]:
        return {"games": self._env.batch}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._env.take_over(state["games"])

    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        model, ppo = self._model, self.config.ppo
        self._rate = self.optimiser.param_groups[0]["lr"]
        model.ent_coef = scheduled(ppo.entropy_weight, ppo.final_entropy_weight, progress)
        steps = ppo.envs * ppo.rollout_steps
        try:
            model.learn(steps, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except (ValueError, RuntimeError, IndexError):
            # torch's distributions raise various errors on NaN, so check the weights instead.
            if all(weights.abs().max() < 1e6 for weights in self.network.parameters()):
                raise
            raise NotFiniteError("the network's outputs are not finite") from None
        logged = {_OUR_NAMES.get(k, k): float(v) for k, v in model.logger.name_to_value.items()}
        logged["train/entropy"] = -logged.pop("train/entropy_loss")
        for name in ("loss", "n_updates", "clip_range"):
            del logged[f"train/{name}"]
        return steps, logged
