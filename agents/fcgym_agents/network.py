"""Our network and its shape, for training loops of your own and for Stable-Baselines3."""

from fcgym_agents.networks.graph import GraphNetwork
from fcgym_agents.networks.settings import NetworkConfig

__all__ = ["GraphNetwork", "NetworkConfig"]
