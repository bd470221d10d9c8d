"""The graph network and its settings, for your own training loop and for Stable-Baselines3."""

from fcgym_agents.networks.graph import GraphNetwork
from fcgym_agents.networks.settings import NetworkConfig

__all__ = ["GraphNetwork", "NetworkConfig"]
