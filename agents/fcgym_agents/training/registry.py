"""Our own algorithms, by the names that configs give them. All else about one is in its class."""

import importlib
from typing import Any

ALGORITHMS = {
    "ppo": "ppo:PPOTrainer",
    "maskable_ppo": "maskable_ppo:MaskablePPOTrainer",
    "imitation": "imitation:ImitationTrainer",
    "dagger": "dagger:DAggerTrainer",
    "expert_iteration": "dagger:DAggerTrainer",
    "tree_search": "tree_search:TreeSearchTrainer",
    "distillation": "distillation:DistillationTrainer",
}


def our_trainer(algorithm: str, network_kind: str) -> Any:
    """Imported only now, since some need libraries that are slow to load."""
    if (algorithm, network_kind) == ("ppo", "mlp"):  # SB3's own policy needs SB3's own PPO
        algorithm = "maskable_ppo"
    module, _, name = ALGORITHMS[algorithm].partition(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)
