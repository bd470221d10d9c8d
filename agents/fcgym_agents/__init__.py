"""Agents, networks and trainers for fcgym."""
