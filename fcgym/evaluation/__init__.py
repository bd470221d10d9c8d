"""The harness: agents against the exact solver, on the same deals."""

from fcgym.evaluation.agent import Agent, AgentError, Plan, Planner
from fcgym.evaluation.harness import evaluate
from fcgym.evaluation.results import Evaluation
from fcgym.evaluation.runner import play_games
from fcgym.evaluation.statistics import wilson_interval

__all__ = [
    "Agent",
    "AgentError",
    "Evaluation",
    "Plan",
    "Planner",
    "evaluate",
    "play_games",
    "wilson_interval",
]
