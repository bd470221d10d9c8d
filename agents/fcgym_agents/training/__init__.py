"""Trainers and their settings: `train(load_config(path), folder)`. Needs the `train` extra."""

from fcgym_agents.networks.protocol import Output
from fcgym_agents.training.algorithms.ppo import PPO
from fcgym_agents.training.algorithms.pqn import PQN
from fcgym_agents.training.config import Config
from fcgym_agents.training.config_files import load_config
from fcgym_agents.training.curriculum import Curriculum
from fcgym_agents.training.run import train
from fcgym_agents.training.trainer import Trainer

__all__ = ["PPO", "PQN", "Config", "Curriculum", "Output", "Trainer", "load_config", "train"]
