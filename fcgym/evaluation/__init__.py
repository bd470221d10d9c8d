"""The harness: agents against the exact solver, on the same deals."""

from fcgym.evaluation.agent import Agent, AgentError, Plan, Planner

__all__ = ["Agent", "AgentError", "Plan", "Planner"]
