"""The built-in algorithms, by the names that configs give them."""

from fcgym_agents.training.algorithms.distillation import Distillation
from fcgym_agents.training.algorithms.imitation import DAgger, Imitation
from fcgym_agents.training.algorithms.ppo import PPO
from fcgym_agents.training.algorithms.pqn import PQN
from fcgym_agents.training.algorithms.tree_search import TreeSearch
from fcgym_agents.training.trainer import Trainer

_TRAINERS = {
    "ppo": PPO,
    "pqn": PQN,
    "imitation": Imitation,
    "dagger": DAgger,
    "tree_search": TreeSearch,
    "distillation": Distillation,
}


def our_trainer(algorithm: str) -> type[Trainer]:
    if algorithm == "maskable_ppo":
        from fcgym_agents.training.algorithms.maskable_ppo import (
            MaskablePPOTrainer,  # slow to import
        )

        return MaskablePPOTrainer
    return _TRAINERS[algorithm]
