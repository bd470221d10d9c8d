"""The harness: agents against the exact solver, on the same deals."""

from fcgym.evaluation.agent import Agent, AgentError, Plan, Planner
from fcgym.evaluation.harness import Evaluation, evaluate
from fcgym.evaluation.statistics import wilson_interval

__all__ = ["Agent", "AgentError", "Evaluation", "Plan", "Planner", "evaluate", "wilson_interval"]
