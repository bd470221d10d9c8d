"""Agents, networks and trainers for fcgym. Training needs torch; the shipped agents do not."""

from fcgym_agents.benchmarking.entering import benchmark
from fcgym_agents.loading import load_agent
from fcgym_agents.storage.history import History

__all__ = ["History", "benchmark", "load_agent"]
