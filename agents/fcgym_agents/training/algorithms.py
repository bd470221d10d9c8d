"""Our own algorithms, by the names that configs give them. All else about one is in its class."""

from fcgym_agents.training.distillation import Distillation
from fcgym_agents.training.imitation import DAgger, Imitation
from fcgym_agents.training.ppo import PPO
from fcgym_agents.training.pqn import PQN
from fcgym_agents.training.trainer import Trainer
from fcgym_agents.training.tree_search import TreeSearch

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
        from fcgym_agents.training.maskable_ppo import MaskablePPOTrainer  # slow to import

        return MaskablePPOTrainer
    return _TRAINERS[algorithm]
