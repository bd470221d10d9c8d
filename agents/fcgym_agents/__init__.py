"""Agents, networks and trainers for fcgym. Only the learned agents need torch."""

from fcgym_agents.history import History
from fcgym_agents.loading import load_agent

__all__ = ["History", "load_agent"]
