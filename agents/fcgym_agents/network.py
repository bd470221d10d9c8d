"""The path under which Stable-Baselines3's zips name the card network's settings."""

from fcgym_agents.networks.settings import NetworkConfig

__all__ = ["NetworkConfig"]
