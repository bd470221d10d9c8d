"""Training: `train(load_config(path), folder)`. This package needs the `train` extra."""

from fcgym_agents.training.config import Config
from fcgym_agents.training.config_files import load_config
from fcgym_agents.training.run import train

__all__ = ["Config", "load_config", "train"]
